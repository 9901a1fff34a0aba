# Site settings of utils/slurm.py; cabintalk/jobs/slurm.py lists them all. An empty value leaves it to Slurm.
cpu: &cpu
  partition: ""
  time: ""  # such as "12:00:00", in quotes
  mem: ""  # such as 4G
  options: []  # such as [--account=speech]
gpu: {base: *cpu, partition: ""}
gpus_per_node: 8
