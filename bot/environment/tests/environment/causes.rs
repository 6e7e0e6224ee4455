use threadwright_environment::cause_of_failure;

#[test]
fn common_failures_are_put_in_plain_words() {
    let cases = [
        ("bash: line 1: protoc: command not found", "`protoc` is not installed"),
        ("sh: 1: first: not found\nsh: 1: last: not found\nnpm error", "`last` is not installed"),
        (
            "db.c:1:10: fatal error: libpq-fe.h: No such file or directory",
            "The header `libpq-fe.h` is missing",
        ),
        ("  box@1.2.0 could not be checked against minimumReleaseAge (no time)", "pnpm refuses `box@1.2.0`"),
        ("ERROR: No matching distribution found for box==9.9", "does not have `box==9.9`"),
        ("npm error notarget No matching version found for box@9.9.0.", "does not have `box@9.9.0`."),
        (" ERR_PNPM_OUTDATED_LOCKFILE  Cannot install", "lock file does not match"),
        ("E   ModuleNotFoundError: No module named 'yaml'", "cannot find the module `yaml`"),
    ];
    for (output, expected) in cases {
        let cause = cause_of_failure(output).unwrap_or_default();
        assert!(cause.contains(expected), "{output}\n{cause}");
    }
    assert_eq!(cause_of_failure("AssertionError: the page was not found"), None);
}
