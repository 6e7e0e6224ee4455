# All that the bot's token needs. Give no other token rights in this namespace: see docs/reference/cluster.md.
namespace "threadwright" {
  capabilities = ["list-jobs", "read-job", "submit-job", "read-logs"]
}
