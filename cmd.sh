# shellcheck shell=bash
# Where jobs run: any launcher with the interface of utils/run.py, followed by its options.
# On Slurm, use "slurm.py" or "slurm.py --mem 4G", with conf/slurm.yaml. `run.sh --cmd` overrides this.
export cmd="run.py"
