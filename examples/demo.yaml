# One control plane and one worker, on hosts that you enrol with `slipway join-command`.
name: demo
description: The cluster that make demo builds
version: v1.34.3
pools:
  - name: workers
    count: 1
