#include "oarlock/formats/pir/rules.h"

namespace oarlock::formats::pir {
namespace {

PIR_MAPPINGS(
    {"anchor_generator", "anchor_generator", {"Input"}},
    {"prior_box", "prior_box", {"Input", "Image"}},
    {"box_coder", "box_coder", {"PriorBox", "PriorBoxVar", "TargetBox"}},
    {"box_clip", "box_clip", {"Input", "ImInfo"}},
    {"collect_fpn_proposals",
     "collect_fpn_proposals",
     {"MultiLevelRois", "MultiLevelScores", "MultiLevelRoIsNum"},
     {{"post_nms_topn", "post_nms_topN"}}},
    {"yolo_box", "yolo_box", {"X", "ImgSize"}},
    {"roi_align", "roi_align", {"X", "ROIs", "RoisNum"}},
    {"roi_pool", "roi_pool", {"X", "ROIs", "RoisNum"}},
    {"nms", "nms", {"Boxes"}, {{"threshold", "iou_threshold"}}},
    {"matrix_nms", "matrix_nms", {"BBoxes", "Scores"}},
    {"multiclass_nms3", "multiclass_nms3", {"BBoxes", "Scores", "RoisNum"}},
    {"generate_proposals",
     "generate_proposals_v2",
     {"Scores", "BboxDeltas", "ImShape", "Anchors", "Variances"},
     {{"pre_nms_top_n", "pre_nms_topN"}, {"post_nms_top_n", "post_nms_topN"}}},
    {"distribute_fpn_proposals",
     "distribute_fpn_proposals",
     {"FpnRois", "RoisNum"},
     {},
     {"MultiFpnRois", "MultiLevelRoIsNum", "RestoreIndex"}});

}  // namespace
}  // namespace oarlock::formats::pir
