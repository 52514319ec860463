#!/bin/bash
# 128 ranks with 8 cores each, for the 8x16 grid of cluster.dat: sbatch cluster.slurm
# For another cluster, change the counts, and write an input with meshla-hpl --suggest.
#SBATCH --job-name=hpl
#SBATCH --nodes=16
#SBATCH --ntasks-per-node=8
#SBATCH --cpus-per-task=8
#SBATCH --hint=nomultithread
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=03:00:00
#SBATCH --output=hpl-%j.out
#SBATCH --error=hpl-%j.progress

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" meshla-hpl cluster.dat
