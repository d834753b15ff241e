type      = "host"
name      = "cache"
node_id   = "n7"
node_pool = "edge"
host_path = "/srv/cache"
capacity  = "2 tb"

constraint {
  attribute = "${meta.disks}"
  operator  = ">="
  value     = 2
}
constraint { attribute = "${node.class}", regexp = "^ssd-\\d+$" }
constraint { attribute = "${attr.kernel.version}", version = "~> 6.1" }
constraint { attribute = "${meta.agent}", semver = ">= 1.0.0-rc.1" }
constraint { attribute = "${meta.tags}", set_contains = "a,b" }

parameters {
  mode    = 0640
  release = 1.10
}
parameters {
  banner = <<-TEXT
    two
    lines
    TEXT
}
