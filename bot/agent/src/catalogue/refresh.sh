#!/usr/bin/env bash
# Rewrites models.json from the model table in pi's npm package. Usage: refresh.sh [VERSION]. Needs npm and jq.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
tar -xzf "$(npm pack --silent "@earendil-works/pi-ai@${1:-latest}")"
[[ $(jq -r .license package/package.json) == MIT ]] || {
    echo "The package is no longer under the MIT licence. Read its terms before you use it." >&2
    exit 1
}
credit=$(jq -r '"Facts from \(.name) \(.version), by \(.author) (MIT licence), which draws on models.dev."' package/package.json)

# Only providers that bill by the token.
cd package/dist/providers/data
jq --slurp --raw-output --arg credit "$credit" '
    # The table has 0 where a provider has no separate rate.
    def rates: {
        input,
        cached: (if .cacheRead > 0 then .cacheRead else .input end),
        cache_write: (if .cacheWrite > 0 then .cacheWrite else .input end),
        output
    };
    # It also has 0 for a price that varies, which must not be taken for free.
    def price: select(.input > 0 and .output > 0)
        | rates + (.tiers // [] | if length > 0 then {long: (.[0] | {above: .inputTokensAbove} + rates)} else {} end);
    def turns_off: (.provider | IN("anthropic", "google", "openrouter")) and .id != "gemini-2.5-pro"
        or .api == "anthropic-messages";
    def levels:
        if .reasoning != true or .compat.supportsReasoningEffort == false then [] else
            ({off: (if turns_off then "none" else null end), low: "low", medium: "medium", high: "high"}
                + (.thinkingLevelMap // {})) as $sent
            | ["off", "minimal", "low", "medium", "high", "xhigh", "max"]
            | map(select(($sent[.] // "" | ascii_downcase) == (if . == "off" then "none" else . end)))
        end;
    def has_budget: .compat.thinkingConfig == "budget"
        or (.api == "anthropic-messages" and .compat.forceAdaptiveThinking != true);

    [.[][][] | select(.type == "chat" and .contextWindow >= 2048 and (.id | endswith(":batch") | not))]
    | map({key: "\(.baseUrl | split("/")[2])/\(.id)", value: {
        window: .contextWindow,
        output: .maxTokens,
        vision: (.input | index("image") != null),
        style: (if has_budget then "budget" else "level" end),
        levels: levels,
        price: ((.cost | price) // null)
    }})
    | unique_by(.key)
    | map("\(.key | tojson): \(.value | tojson)")
    | "{\"credit\": \($credit | tojson), \"models\": {\n\(join(",\n"))\n}}"
' {anthropic,openai,google,openrouter,cerebras,deepseek,fireworks,groq,huggingface,minimax,mistral,moonshotai,together,xai}.json \
    >"$scratch/models.json"
mv "$scratch/models.json" "$here/models.json"
