#!/usr/bin/env bash
# Run a command beside a private one-node Slurm on loopback. It needs root, and Slurm's and MUNGE's daemons.
set -euo pipefail
dir=$(mktemp -d) host=$(hostname -s)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$dir"' EXIT
mkdir "$dir/state" "$dir/spool"
chmod 755 "$dir"
(umask 077 && head -c 1024 /dev/urandom >"$dir/key")

echo CgroupPlugin=cgroup/v1 >"$dir/cgroup.conf"
cat >"$dir/slurm.conf" <<CONF
ClusterName=local
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$dir/munge
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 State=UNKNOWN
PartitionName=main Nodes=ALL Default=YES State=UP PriorityTier=1
PartitionName=urgent Nodes=ALL State=UP PriorityTier=2
CONF
export SLURM_CONF=$dir/slurm.conf CABINTALK_TEST_SLURM=1

munged --foreground --force --socket="$dir/munge" --key-file="$dir/key" --pid-file="$dir/munged.pid" \
  --seed-file="$dir/seed" >"$dir/log" 2>&1 &
for _ in {1..50}; do [ -S "$dir/munge" ] || sleep 0.1; done
slurmctld -D >>"$dir/log" 2>&1 &
slurmd -D >>"$dir/log" 2>&1 &
is_up() { [ "$(sinfo --noheader --partition=main --format=%T 2>/dev/null)" = idle ]; }
for _ in {1..60}; do if is_up; then break; else sleep 0.5; fi; done
is_up || { tail -n 30 "$dir/log" >&2 && echo "with_slurm.sh: error: Slurm did not start" >&2 && exit 1; }
"$@"
