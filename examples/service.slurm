#!/bin/bash
# Keeps a solver on four nodes for as long as a client runs: sbatch service.slurm CLIENT [ARGUMENT...]
# The client runs on the first node, and gets the socket's path as its last argument.
#SBATCH --job-name=meshla
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=8
#SBATCH --cpus-per-task=8
#SBATCH --hint=nomultithread
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=01:00:00
set -eu

# On the node's own disk: a socket does not work across nodes.
folder=$(mktemp -d /tmp/meshla.XXXXXX)
trap 'rm -rf "$folder"' EXIT

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" meshla serve --socket "$folder/socket" &
service=$!
until [[ -S $folder/socket ]]; do
  kill -0 "$service" # Ends the job if the service could not start.
  sleep 0.2
done

status=0
"$@" "$folder/socket" || status=$?
kill -USR1 "$service" # srun passes it on.
wait "$service"
exit "$status"
