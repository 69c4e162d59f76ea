#include <glog/logging.h>
#include <google/protobuf/wrappers.pb.h>

#include "oarlock/formats/io.h"
#include "oarlock/framework/executor.h"

int main(int argc, char** argv) {
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  CHECK_EQ(argc, 2);
  google::protobuf::Int32Value message;
  message.set_value(3);
  CHECK_EQ(message.SerializeAsString(), "\x08\x03");

  oarlock::Save(oarlock::ParseProgram(R"(
      const x: float32[] = 5
      const y: float32[] = 2
      z = squared_difference(X=x, Y=y)
      output z)"),
                argv[1]);
  const auto outputs = oarlock::Executor().Run(oarlock::LoadProgram(argv[1]));
  CHECK_EQ(*outputs[0].data<float>(), 9);

  google::protobuf::ShutdownProtobufLibrary();
  google::ShutdownGoogleLogging();
}
