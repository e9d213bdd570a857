#!/bin/sh
# Workers for `roost train --nats`; see docs/workers.md.
#   ROOST_NATS=nats://HOST:4222 sbatch deploy/workers/array.sbatch
#SBATCH --job-name=roost-workers
#SBATCH --array=1-8
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=1G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --output=roost-workers-%A-%a.log

# The URL stays in the environment, where other users cannot read its password.
: "${ROOST_NATS:?set it to the URL of the NATS server}"
exec roost worker --workers "${SLURM_CPUS_PER_TASK:-1}" --nats-wait "${ROOST_NATS_WAIT:-30m}" "$@"
