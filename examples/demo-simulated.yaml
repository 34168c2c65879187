# What make demo builds without root. Only the development stack has this template.
name: demo
description: Simulated machines, which run nothing
template: simulated
version: v1.34.3
pools:
  - name: workers
    count: 1
