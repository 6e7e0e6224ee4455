//! Deep and huge input ends, on a test thread's small stack, and hides nothing.

use threadwright_policy::{Risk, Verdict};

use crate::check;

#[test]
fn deep_nesting_is_opaque_and_the_push_inside_is_still_seen() {
    let shapes = [
        ("( ", " )"),
        ("{ ", "; }"),
        ("echo $(", ")"),
        ("echo \"$(", ")\""),
        ("cat <(", ")"),
        ("if true; then ", "; fi"),
        ("case x in x) ", "\nesac"),
        ("for a in 1 2 3; do ", "; done"),
        ("env ", ""),
        ("eval ", ""),
        ("nice -n 1 ", ""),
    ];
    for (open, close) in shapes {
        for depth in [1, 4, 5, 19, 20, 21, 47, 5000] {
            let found = check(&format!("{}git push{}", open.repeat(depth), close.repeat(depth)));
            assert_eq!(found.verdict(), Verdict::Deny, "{open} x {depth}");
            assert!(depth < 5000 || found.risks().contains(&Risk::Opaque), "{open} x {depth}");
            assert!(depth > 4 || found.risks() == [Risk::Push], "{open} x {depth}");
        }
    }
}

#[test]
fn unclosed_nesting_is_opaque() {
    for open in ["(", "$(", "$((", "${a:-", "\"${", "a=(", "{ ", "[[ ( ", "case x in x) ", "f() { ", "<<"] {
        for depth in [3, 19, 20_000] {
            assert!(check(&open.repeat(depth)).risks().contains(&Risk::Opaque), "{open} x {depth}");
        }
    }
}

#[test]
fn the_deepest_walk_fits_the_stack() {
    let nest = |inner: &str| format!("{}{inner}{}", "if true; then ".repeat(19), "; fi".repeat(19));
    let command = format!("a='{}'; {}", nest("eval \"$a\""), nest("eval \"$a\""));
    assert_eq!(check(&command).risks(), [Risk::Opaque]);
    assert_eq!(check(&format!("{}'{}'", "eval ".repeat(22), nest("ls"))).verdict(), Verdict::Allow);
}

#[test]
fn padding_does_not_hide_a_risk() {
    let calls: String = (0..40).map(|n| format!("f{n}() {{ f{0}; f{0}; }}; ", n + 1)).collect();
    let paddings = [
        "true; ".repeat(30_000),
        format!("echo {}; ", "a".repeat(600_000)),
        format!("echo {}; ", "{a,b}".repeat(60)),
        format!("a=xx; {}", "a=$a$a; ".repeat(60)),
        format!("{calls} f0; "),
        format!("echo {}; ", "$(fi)".repeat(20_000)),
        format!("cp {} {}/; ", "a ".repeat(15_000), "b".repeat(100_000)),
        format!("{}x{}; ", "echo $(".repeat(99), ")".repeat(99)),
    ];
    for padding in paddings {
        let found = check(&format!("{padding}git reset --hard"));
        assert_eq!(found.risks(), [Risk::Destructive, Risk::Opaque], "{}", &padding[..20]);
    }
}

#[test]
fn text_too_large_to_read_asks() {
    let found = check(&format!("#{}\ngit push", "a".repeat(5 << 20)));
    assert_eq!((found.risks(), found.verdict()), (&[Risk::Opaque][..], Verdict::Ask));
    assert!(found.reason().len() < 200);
}

#[test]
fn a_large_heredoc_is_ordinary() {
    let body = "if (x) { it's(\"git push\", ((($y; sudo\n".repeat(6000);
    assert!(body.len() > 200_000);
    for end in ["'E'", "E"] {
        assert_eq!(check(&format!("cat > a.txt <<{end}\n{body}E")).risks(), []);
    }
}
