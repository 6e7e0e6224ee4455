//! Getting around a diff of many files, by touch, by scrolling and by keyboard.

use super::*;

const SIXTY_FILES: &str =
    "mkdir src; for n in $(seq 10 68); do seq -f \"line %g of $n\" 10 > src/$n.txt; done
    seq -f 'long line %g' 200 > src/10.txt; echo last > src/69.txt";

async fn open_diff() -> (World, Chat, Browser) {
    let (world, mut chat) = World::with_app(WEB).await;
    chat.command(SIXTY_FILES).await;
    let browser = Browser::at(&format!("{}?view=diff", link_to(&mut chat, 1).await)).await;
    (world, chat, browser)
}

#[tokio::test]
async fn folding_a_file_from_its_middle_skips_nothing_of_the_next() {
    let (_world, _chat, browser) = open_diff().await;
    for screen in [Screen::Phone, Screen::Desktop] {
        browser.show_on(screen, "light").await;
        browser.each("#file-0", "open = true").await;
        browser.eval("scrollTo(0, 2500)").await;
        browser.tap("#file-0 > summary").await;
        browser.save(&format!("folded-{screen:?}")).await;
        assert_eq!(browser.each("#file-0", "open").await, ["false"]);
        assert!(browser.is_in_sight("#file-1 .lines > div").await, "{screen:?}");
    }
}

#[tokio::test]
async fn on_a_phone_the_list_of_files_is_one_tap_away() {
    let (_world, _chat, browser) = open_diff().await;
    browser.eval("document.getElementById('file-40').scrollIntoView()").await;
    browser.save("mid-diff-phone").await;
    browser.tap(".diff > button").await;
    browser.wait_for("#file-list [aria-current]", "src/50.txt").await;
    browser.save("file-list-phone").await;
    assert_eq!(browser.overflow(Screen::Phone).await, [""; 0]);
    browser.tap("#file-list [href='#file-42']").await;
    assert!(browser.is_in_sight("#file-42 .lines > div").await);
    assert!(!browser.is_in_sight("#file-list").await);
}

#[tokio::test]
async fn on_a_desktop_the_list_of_files_follows_the_reader() {
    let (_world, _chat, browser) = open_diff().await;
    browser.show_on(Screen::Desktop, "light").await;
    for (index, name) in [(50, "src/60.txt"), (2, "src/12.txt")] {
        browser.eval(&format!("document.getElementById('file-{index}').scrollIntoView()")).await;
        browser.save(&format!("following-{index}-desktop")).await;
        browser.wait_for(".diff [aria-current]", name).await;
        assert!(browser.is_in_sight(".diff [aria-current]").await, "{name}");
    }
    // The last file is too short to reach the top of the screen.
    browser.click("#file-list [href='#file-59']").await;
    browser.wait_for(".diff [aria-current]", "src/69.txt").await;
}

#[tokio::test]
async fn the_keyboard_reaches_the_first_file_and_the_list_in_a_few_presses() {
    let (_world, _chat, browser) = open_diff().await;
    for screen in [Screen::Desktop, Screen::Phone] {
        browser.show_on(screen, "light").await;
        browser.tab("diff").await;
        let mut presses = 0;
        while presses < 100 && browser.text("#file-0 > :focus").await.is_empty() {
            browser.press(&[Key::Tab]).await;
            presses += 1;
        }
        assert_eq!(presses, 6, "{screen:?}");

        browser.tab("diff").await;
        browser.press(&[Key::Tab; 5]).await;
        browser.save(&format!("keyboard-{screen:?}")).await;
        assert!(browser.is_in_sight(":focus").await, "{screen:?}");
        browser.press(&[Key::Enter, Key::Tab]).await;
        assert!(browser.text("#file-list :focus").await.contains("src/10.txt"), "{screen:?}");
    }
}
