# codegenie: tier-config-v1 (UNCALIBRATED: no threshold here has been checked against outcomes in use)
# Only a person edits this file. It is built into the binary, and `codegenie eval run --tiers FILE` takes another.
schema_version: 1
thresholds:
  bronze: 0.70  # a candidate
current_tiers: {}
