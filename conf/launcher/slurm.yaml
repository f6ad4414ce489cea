# Sends the jobs to a SLURM cluster, as one array with a task for each population.
name: slurm
partition: null
account: null
qos: null
constraint: null
minutes: 60
cpus: 4
gpus: 0
memory_gb: null
jobs_per_task: auto
parallel: 64
requeues: 20
