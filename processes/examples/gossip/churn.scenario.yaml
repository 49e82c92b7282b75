# A fifth of the homes lose power at noon, and a tenth of all messages is lost all day.
#   bennu simulate churn.scenario.yaml
#   bennu simulate churn.scenario.yaml --set back_at=21h
bennu: 1
process: meters.yaml
params:
  interval: 30m
  warm_up: 215m
  reports: 1
  kill_at: 935m
  back_at: null
nodes:
  home: {count: 96, tags: [home]}
  # Indexes go by the length of a name first, so these have the last 24.
  unlucky: {count: 24, tags: [home]}
faults:
  - {at: 0s, lossy: [home, unlucky], loss: 0.1}
  - {at: "${kill_at}", kill: unlucky}
  - {at: "${back_at}", restart: unlucky}
duration: 30h
