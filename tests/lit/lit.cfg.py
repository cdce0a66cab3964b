"""Runs the RUN lines of the .ir files here: `lit tests/lit`. The TESSEL environment variable names another program."""

import os
import sys
from pathlib import Path

import lit.formats

suite = globals()["config"]  # lit provides it
here = Path(__file__).resolve().parent
build = Path(os.environ.get("TESSEL", here.parents[1] / "build" / "tessel")).resolve().parent
llvm_tools = Path(sys.prefix) / "libexec" / "llvm"  # FileCheck, not and split-file

suite.name = "tessel"
suite.test_format = lit.formats.ShTest()
suite.suffixes = [".ir"]
suite.test_source_root = str(here)
suite.test_exec_root = str(build / "lit")
suite.environment["PATH"] = os.pathsep.join([str(build), str(llvm_tools), os.environ["PATH"]])
