#!/usr/bin/env bash
# Builds the examples in a project that fetches Oarlock from a git URL.
source "$(dirname "$0")/common.sh"

# Of the working tree, so that the test needs no commit.
repository=$scratch/repository
git init --quiet --initial-branch=main "$repository"
cp -r "$root"/{CMakeLists.txt,LICENSE,cmake,oarlock,paddle} "$repository"
git -C "$repository" add .
git -C "$repository" -c user.name=test -c user.email=test@example.invalid \
  commit --quiet --message test

# Unoptimised, it builds in half the time.
build_and_test "$root/tests/package/subproject" -Durl="file://$repository" \
  -DOARLOCK_CUDA=OFF -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=
