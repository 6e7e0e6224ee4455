//! An outside agent proposes, and is given what was accepted, as the built-in worker is.

use super::*;

#[tokio::test]
async fn it_proposes_by_the_hosts_tools_and_its_next_job_has_the_knowledge_the_script_and_the_skill() {
    let script =
        "printf '#!/bin/sh\\n# Purpose: Seeds fixtures\\n# Usage: seed.sh\\necho seeded' > /tmp/seed.sh";
    let plays = json!({
        "Look around": [
            { "unasked": script },
            { "tool": ["propose_script", { "path": "/tmp/seed.sh" }] },
            { "tool": ["record_discovery", { "category": "quirk", "summary": "Fixtures are sorted" }] },
            { "say": "## Worker Discoveries\n- [convention] Tabs only" },
        ],
        "Redo the fixtures": [
            { "unasked": "/scripts/seed.sh" },
            { "tool": ["skill", { "name": "style" }] },
            { "echo": null },
        ],
    });
    let (world, mut chat) = puppet_chat("", plays).await;
    world.write("skills/style/SKILL.md", "---\ndescription: The house style.\n---\nMind the zebra.");
    chat.task("Look around").await.assert_state("done");
    for (kind, outcome) in [("discoveries", "routed"), ("script", "version")] {
        let card = chat.card(kind).await;
        chat.answer(&card, "approve").await;
        chat.wait("message", |message| !message.data(outcome).is_null()).await;
    }

    chat.ok("repo_task", json!({ "repo": APP, "task": "Redo the fixtures", "skills": "style" })).await;
    chat.ended(2).await.assert_state("done");
    let seen = transcript(&world, 2);
    for words in ["- Fixtures are sorted", "- Tabs only", "seed.sh: Seeds fixtures", "seeded", "the zebra"] {
        assert!(seen.contains(words), "{words}: {seen}");
    }
}
