# Every key of a CSI volume, but for the sources that snapshot_id excludes.
type         = "csi"
id           = "archive[2]"
namespace    = "media"
name         = "archivé"
plugin_id    = "san"
external_id  = "lun-17"
snapshot_id  = "nightly"
capacity_min = "3GiB"
capacity_max = 5000000000

capability {
  access_mode     = "multi-node-reader-only"
  attachment_mode = "block-device"
}
capability { access_mode = "single-node-writer" }

mount_options {
  fs_type     = "btrfs"
  mount_flags = ["ro", "pass=hunter2"]
}

/* Two places,
   and a favourite. */
topology_request {
  required {
    topology { segments { "san.test/hall" = "east", rack = 4 } }
    topology { segments = { "san.test/hall" = "west" } }
  }
  preferred {
    topology { segments { "san.test/hall" = "west" } }
  }
}

secrets { password = "hunter2" } // not a real one
context = { portal = "https://san.test/#a,]" }
parameters {
  copies = 2
  thin   = false
}
labels { Team = "film" }
mutable_parameters { iops = 500 }
