# Add this to the config of each Nomad client that is to run sandboxes.
plugin "raw_exec" {
  config {
    enabled = true
  }
}
