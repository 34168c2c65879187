# The provider takes SLIPWAY_SERVER and SLIPWAY_TOKEN. docs/terraform.md says how to install it.
terraform {
  required_providers {
    slipway = { source = "slipway.dev/slipway/slipway" }
  }
}

resource "slipway_cluster" "edge" {
  name    = "edge-1"
  version = "1.34"
  pools   = [{ name = "workers", count = 2 }]

  # The create waits for hosts, and those need the join command first.
  wait = false
}

data "slipway_join_command" "workers" {
  cluster = slipway_cluster.edge.name
  role    = "workers"
}

# Give this to the machines as their user data, with ignore_changes on it: it changes when its token has expired.
output "join_workers" {
  value     = data.slipway_join_command.workers.command
  sensitive = true
}
