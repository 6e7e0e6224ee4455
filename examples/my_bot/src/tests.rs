use threadwright_testkit::Bot;

use super::notes::Notes;

#[tokio::test]
async fn a_full_notebook_is_cleared_with_an_owners_approval() -> threadwright::host::Result<()> {
    let bot = Bot::with(Notes).config("notes.limit = 1").start().await?;
    assert_eq!(bot.run("member", "note_add milk").await, "post lobby: Noted: / > milk");
    assert!(bot.run("member", "note_add eggs").await.contains("✗ The notebook is full."));
    assert!(bot.run("admin", "note_clear").await.contains("Allow note_clear?"));
    let approve = bot.chat.button("Approve");

    let bot = bot.crash().await;
    assert!(bot.press_id("admin", &approve).await.starts_with("refused: Only owners"));
    assert!(bot.press_id("owner", &approve).await.contains("Notes deleted: 1."));
    Ok(())
}
