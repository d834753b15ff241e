# A host volume: a directory or device on one node.
type = "host"

# Requests find the volume by this name. A node has at most one volume of a name.
name = "data"

# Left out, these two are chosen by whatever submits the file. Give the ID of a
# volume that exists to update it.
# id        = "data-1"
# namespace = "default"

# The plugin that makes the volume. "mkdir" is built in, makes a directory, and
# is the default.
plugin_id = "mkdir"

# Bounds on the size. "mkdir" does not enforce them.
# capacity_min = "10GiB"
# capacity_max = "20GiB"

# How the volume may be used. Repeat the block to offer several ways.
#   access_mode:     single-node-reader-only, single-node-writer,
#                    single-node-single-writer or single-node-multi-writer
#   attachment_mode: file-system or block-device
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}

# Where the volume may go: one node, or any node of a pool that meets every
# constraint.
# node_id   = "node-1"
# node_pool = "default"
# constraint {
#   attribute = "${attr.kernel.name}"
#   operator  = "="
#   value     = "linux"
# }

# Passed to the plugin. "mkdir" takes mode, uid and gid.
# parameters {
#   mode = "0750"
# }

# Your own notes on the volume, by which listings can filter.
# labels {
#   team = "search"
# }

# To register data that exists, give node_id and these. The plugin is optional.
# host_path = "/srv/data"
# capacity  = "10GiB"
