# A CSI volume: storage that a CSI plugin attaches to the node that needs it.
type = "csi"

# Requests find the volume by its ID. For one volume a replica, use "data[0]",
# "data[1]" and so on. The name is a label: the plugin does not see it.
id   = "data"
name = "data"

# Left out, the namespace is chosen by whatever submits the file.
# namespace = "default"

# The ID under which the nodes report the plugin.
plugin_id = "my-plugin"

# Bounds on the size. Raise the minimum to grow the volume.
capacity_min = "10GiB"
capacity_max = "20GiB"

# How the volume may be used. Repeat the block to offer several ways.
#   access_mode:     single-node-reader-only, single-node-writer,
#                    single-node-single-writer, single-node-multi-writer,
#                    multi-node-reader-only, multi-node-single-writer or
#                    multi-node-multi-writer
#   attachment_mode: file-system or block-device
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}

# How a file system is mounted.
# mount_options {
#   fs_type     = "ext4"
#   mount_flags = ["noatime"]
# }

# Where the volume must be, and where it had best be. Repeat topology to allow
# several places. The plugin defines the keys.
# topology_request {
#   required {
#     topology { segments { "example.com/zone" = "a" } }
#     topology { segments { "example.com/zone" = "b" } }
#   }
#   preferred {
#     topology { segments { "example.com/zone" = "a" } }
#   }
# }

# Passed to the plugin. Secrets are redacted wherever a volume is shown.
# parameters {
#   tier = "fast"
# }
# secrets {
#   token = "change-me"
# }

# Parameters that the plugin can change after it has made the volume.
# mutable_parameters {
#   iops = 3000
# }

# Your own notes on the volume, by which listings can filter.
# labels {
#   team = "search"
# }

# To create the volume with data in it, give one of these. The first two take an
# ID in the volume's namespace, and the others the plugin's own.
# from_snapshot = "monday"
# from_volume   = "old-data"
# snapshot_id   = "snap-1"
# clone_id      = "vol-1"

# To register a volume that exists, give the plugin's ID for it, and its context
# if it has one.
# external_id = "vol-2"
# context {
#   server = "nfs.example.com"
# }
