# shellcheck shell=bash
# Real coding agents for tests/e2e/acp/real.rs. ALL_AGENTS=1 adds those whose tests are otherwise ignored.
agents=(@agentclientprotocol/codex-acp@2.13.0 @agentclientprotocol/claude-agent-acp@0.101.0)
if [[ -n ${ALL_AGENTS:-} ]]; then
    agents+=(opencode-ai@1.19.5 @google/gemini-cli@0.72.0)
fi
agents_node=$PWD/target/tools/node-22
if [[ ! -x $agents_node/bin/node ]] && (($(node -p 'parseInt(process.versions.node)') < 22)); then
    command -v micromamba >/dev/null || fail "Claude Code needs Node.js 22. Install it, then try again."
    micromamba create -q -y -p "$agents_node" -c conda-forge nodejs=22.22.3 >&2
fi
agents_path=$agents_node/bin:$PATH
for agent in "${agents[@]}"; do
    grep -qF "\"$agent\"" bot/worker/src/acp/presets.rs || fail "The tests run $agent. Name it in acp/presets.rs."
    agent_folder=${agent##*/}
    agent_folder=$PWD/target/tools/${agent_folder/@/-}
    if [[ ! -d $agent_folder/bin ]]; then
        echo "Installing $agent" >&2
        PATH=$agents_path npm install --global --silent --no-audit --no-fund --prefix "$agent_folder" "$agent" >&2 ||
            fail "$agent could not be installed with npm."
    fi
done
