# shellcheck shell=bash
# Where jobs run: any launcher with the interface of utils/run.py, followed by its options.
# `run.sh --cmd` overrides this.
export cmd="run.py"
