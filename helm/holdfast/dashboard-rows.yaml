# The rows of the Grafana dashboard, of three graphs each. templates/dashboard.yaml lays them out.
- title: Held objects
  panels:
    - title: Held objects by reason
      description: 'Each release reports its own objects. All of them report the same Secrets, which count once. `holdfast explain -A` names them.'
      unit: short
      queries:
        - expr: sum by (chain, code) (holdfast_held_objects{namespace=~"$namespace",chain!="credential"} or max by (chain, step, code, deleting, needs_person) (holdfast_held_objects{namespace=~"$namespace",chain="credential"}))
          legend: '{{chain}}: {{code}}'
    - title: Oldest hold by reason
      description: 'A hold starts again when its reason changes.'
      unit: s
      queries:
        - expr: max by (chain, code) (holdfast_hold_age_max_seconds{namespace=~"$namespace"})
          legend: '{{chain}}: {{code}}'
    - title: Oldest held deletion
      description: 'Time since the deletion was requested.'
      unit: s
      queries:
        - expr: max by (chain) (holdfast_oldest_deletion_age_seconds{namespace=~"$namespace"}) > 0
          legend: '{{chain}}'
- title: Teardowns
  panels:
    - title: Teardown time
      description: 'From the request to delete until the chain let the object go, over the last hour.'
      unit: s
      queries:
        - expr: histogram_quantile(0.5, sum by (chain, le) (rate(holdfast_teardown_duration_seconds_bucket{namespace=~"$namespace"}[1h]))) >= 0
          legend: '{{chain}}: median'
        - expr: histogram_quantile(0.95, sum by (chain, le) (rate(holdfast_teardown_duration_seconds_bucket{namespace=~"$namespace"}[1h]))) >= 0
          legend: '{{chain}}: 95th percentile'
    - title: Teardowns in the last hour
      description: 'Objects that a chain has let go.'
      unit: short
      queries:
        - expr: sum by (chain) (increase(holdfast_teardown_duration_seconds_count{namespace=~"$namespace"}[1h])) > 0
          legend: '{{chain}}'
    - title: Failed steps
      description: 'Waits and throttling do not count.'
      unit: ops
      queries:
        - expr: sum by (chain) (rate(holdfast_step_errors_total{namespace=~"$namespace"}[$__rate_interval]))
          legend: '{{chain}}'
- title: Orphans
  panels:
    - title: Orphans on record
      description: 'Detached and Kept things were left on purpose. `holdfast orphans` names them.'
      unit: short
      queries:
        - expr: max by (chain, cause) (holdfast_orphans{namespace=~"$namespace"})
          legend: '{{chain}}: {{cause}}'
    - title: Clusters that the last scan found
      description: 'By what ties them to this installation. Of several deployments, the one that found most counts.'
      unit: short
      queries:
        - expr: max by (chain, attribution) (holdfast_scan_orphans{namespace=~"$namespace"})
          legend: '{{chain}}: {{attribution}}'
    - title: Their cloud resources
      description: '`holdfast orphans` has their sizes and ages.'
      unit: short
      queries:
        - expr: max by (chain, kind) (holdfast_scan_orphaned_resources{namespace=~"$namespace"}) > 0
          legend: '{{chain}}: {{kind}}'
- title: Scans
  panels:
    - title: Time since a scan succeeded
      description: 'It is empty until the first has.'
      unit: s
      queries:
        - expr: time() - max by (service) (holdfast_scan_last_success_timestamp_seconds{namespace=~"$namespace"} > 0)
          legend: '{{service}}'
    - title: Failed scans in the last hour
      description: 'Scans that could judge nothing, ran out of time, or could not be stored.'
      unit: short
      queries:
        - expr: sum by (chain) (increase(holdfast_scan_failures_total{namespace=~"$namespace"}[1h]))
          legend: '{{chain}}'
    - title: Gaps in the last scan
      description: 'What it could not read. `holdfast orphans` names them.'
      unit: short
      queries:
        - expr: max by (chain) (holdfast_scan_gaps{namespace=~"$namespace"})
          legend: '{{chain}}'
- title: Guards and clouds
  panels:
    - title: Refusals and warnings
      description: 'Requests that a guard objected to, on any replica. The guard''s events say who sent them.'
      unit: short
      queries:
        - expr: sum by (guard, result) (increase(holdfast_guard_objections_total{namespace=~"$namespace"}[$__rate_interval]))
          legend: '{{guard}}: {{result}}'
    - title: Cloud calls
      description: '"Not found" counts as failed.'
      unit: reqps
      queries:
        - expr: sum by (cloud, result) (rate(holdfast_cloud_calls_total{namespace=~"$namespace"}[$__rate_interval]))
          legend: '{{cloud}}: {{result}}'
    - title: Cloud throttling
      description: 'Calls that the cloud turned away for their rate. It is empty until the first.'
      unit: reqps
      queries:
        - expr: sum by (cloud, api) (rate(holdfast_cloud_calls_total{namespace=~"$namespace",result="throttled"}[$__rate_interval]))
          legend: '{{cloud}}: {{api}}'
