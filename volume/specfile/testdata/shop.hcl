namespace = "retail"
job       = "shop"
group     = "db"
replicas  = "3"

requests {
  name     = "data"
  kind     = "csi"
  source   = "orders"
  access   = "single-node-writer"
  perAlloc = true
  template {
    plugin     = "san"
    minBytes   = "3GiB"
    maxBytes   = "5GB"
    snapshotID = "nightly"
    capabilities { access = "single-node-writer" }
    capabilities { access = "multi-node-reader-only", attachment = "block-device" }
    parameters { Copies = 2 }
    topology { zone = "a" }
    topology { zone = "b" }
    preferred { zone = "b" }
    labels { app = "shop" }
    mutableParameters { iops = 500 }
    reclaim    = true
    fsType     = "xfs"
    mountFlags = ["pass=hunter2"]
    secrets { key = "hunter2" }
  }
}

requests {
  name   = "cache"
  kind   = "host"
  source = "cache"
  sticky = "True"
  template {
    plugin = "mkdir"
    pool   = "edge"
    constraints { attribute = "${meta.disks}", operator = ">", value = 1 }
  }
}

requests {
  name    = "tmp"
  kind    = "csi"
  access  = "single-node-writer"
  scratch = true
  template { plugin = "san", fromSnapshot = "seed" }
}

requests { name = "logs", kind = "host", source = "logs", attachment = "block-device", readOnly = true }
