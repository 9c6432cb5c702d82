use pinfold_policy::Verdict::{Allow, Deny};
use pinfold_policy::{Policy, Reason, Tool};

use crate::{Site, decide, expect, refusal};

const PARENT: &str = "[permissions]\nallow = ['Bash', 'Edit', 'Read(~/docs)', 'WebFetch', 'Agent']\ndeny = ['Bash(rm:*)', 'Read(.env)']\n";

fn child(definition: &str) -> Policy {
    Site::new()
        .parse(&format!("{PARENT}[agents.child]\n{definition}"))
        .for_agent("child")
        .unwrap()
}

fn offered(policy: &Policy) -> String {
    let tools = Tool::ALL.into_iter().filter(|&tool| policy.offers(tool));
    tools.map(Tool::name).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_tool_that_could_never_be_allowed_is_not_offered() {
    let site = Site::new();
    assert_eq!(
        offered(&site.rules(&["Read(a)"], &[], &[])),
        "Read Glob Grep TodoWrite"
    );
    assert_eq!(
        offered(&site.rules(&["Edit(a)"], &["Bash(ls)"], &["Grep", "TodoWrite"])),
        "Bash Read Write Edit Glob"
    );
    assert_eq!(
        offered(&site.rules(&["Edit", "Bash", "Grep"], &[], &["Read", "Bash"])),
        "TodoWrite"
    );
    assert_eq!(
        offered(&site.rules(&["Read"], &[], &["Read", "Read(!docs)"])),
        "Read Glob Grep TodoWrite"
    );
}

#[test]
fn defining_an_agent_does_not_allow_it() {
    let policy = Site::new()
        .parse("[permissions]\nallow = ['Task(Explore)', 'Agent(review-*)']\n[agents.helper]");
    expect(&policy, Allow, &["Agent(explore)", "Agent(review-rust)"]);
    expect(&policy, Deny, &["Agent(helper)", "Agent(general-purpose)"]);
    assert!(
        policy
            .for_agent("helpr")
            .unwrap_err()
            .to_string()
            .contains("did you mean `helper`?")
    );
}

#[test]
fn leaving_tools_out_inherits_all_but_agent() {
    let policy = child("[limits]\nagent_depth = 3");
    assert_eq!(
        offered(&policy),
        "Bash Read Write Edit Glob Grep WebFetch TodoWrite"
    );
    expect(
        &policy,
        Allow,
        &[
            "Bash(ls)",
            "Edit(a)",
            "Read(~/docs/a)",
            "WebFetch(domain:a.test)",
        ],
    );
    expect(&policy, Deny, &["Bash(rm a)", "Read(.env)", "Agent(child)"]);
}

#[test]
fn a_scoped_entry_scopes_and_never_widens() {
    let policy = child(
        "tools = ['Read(docs/**)', 'Edit(out/**)', 'Bash(git diff:*)', 'Bash(rm:*)', 'Read(//etc/**)']",
    );
    expect(
        &policy,
        Allow,
        &[
            "Read(docs/a)",
            "Read(out/a)",
            "Edit(out/a)",
            "Bash(git diff x)",
        ],
    );
    expect(
        &policy,
        Deny,
        &[
            "Read(a)",
            "Edit(docs/a)",
            "Bash(ls)",
            "Bash(rm a)",
            "Read(/etc/passwd)",
            "Read(docs/.env)",
        ],
    );
    assert!(refusal(&policy, "Bash(ls)").contains("the agent `child` lacks it"));
    assert!(!policy.may_set("LD_PRELOAD"));
    expect(
        &child("tools = ['Read(docs/**)', 'Write']"),
        Deny,
        &["Read(a)"],
    );
}

#[test]
fn a_child_reads_as_its_parent_but_writes_and_fetches_only_with_the_tool() {
    let policy = child("tools = ['Bash']");
    assert_eq!(offered(&policy), "Bash");
    expect(&policy, Allow, &["Read(a)", "Read(~/docs/a)"]);
    expect(&policy, Deny, &["Edit(a)", "WebFetch(domain:a.test)"]);
    expect(&child("tools = ['Bash', 'Write']"), Allow, &["Edit(a)"]);
}

#[test]
fn disallowed_tools_win() {
    let policy = child("disallowed_tools = ['Write', 'Edit', 'Bash(git push:*)', 'Read(*.db)']");
    expect(
        &policy,
        Deny,
        &["Edit(a)", "Bash(git -C . push)", "Read(a/b.db)"],
    );
    expect(&policy, Allow, &["Bash(git log)", "Read(a)"]);
    expect(
        &child("tools = ['Bash(ls:*)']\ndisallowed_tools = ['Bash']"),
        Deny,
        &["Bash(ls)"],
    );
}

#[test]
fn spawning_needs_the_tool_and_room() {
    expect(&child("tools = ['Agent']"), Deny, &["Agent(child)"]);
    let policy = child("tools = ['Agent(child)']\n[limits]\nagent_depth = 2");
    expect(&policy, Allow, &["Agent(child)"]);
    expect(&policy, Deny, &["Agent(explore)"]);
    let grandchild = policy.for_agent("child").unwrap();
    assert!(
        refusal(&grandchild, "Agent(child)").contains("agent_depth = 2")
            && !grandchild.offers(Tool::Agent)
    );
}

#[test]
fn explore_changes_nothing() {
    let policy = Site::new().parse(PARENT).for_agent("Explore").unwrap();
    assert_eq!(offered(&policy), "Bash Read Glob Grep");
    expect(&policy, Deny, &["Edit(a)", "WebFetch(domain:a.test)"]);
}

#[test]
fn an_agent_can_only_lower_its_turns() {
    assert_eq!(child("max_turns = 10").limits().max_turns, 10);
    assert_eq!(child("max_turns = 99").limits().max_turns, 30);
}

#[test]
fn an_output_schema_is_a_table_or_json() {
    for schema in [
        "{ type = 'object', required = ['a'] }",
        r#"'{"type": "object", "required": ["a"]}'"#,
    ] {
        let policy = child(&format!("model = 'inherit'\noutput_schema = {schema}"));
        let agent = policy.agent("child").unwrap();
        assert_eq!(
            agent.output_schema(),
            Some(serde_json::json!({"type": "object", "required": ["a"]}))
        );
        assert_eq!(agent.model, None);
    }
}

/// The jail opens a system folder where the only objection is `Outside`.
#[test]
fn a_scoped_read_does_not_turn_the_parents_objection_into_outside() {
    let is_outside = |rules: &str, call: &str| {
        let text = format!("[permissions]\n{rules}\n[agents.a]\ntools = ['Read(docs/**)']");
        let child = Site::new().parse(&text).for_agent("a").unwrap();
        let decision = decide(&child, call);
        assert_eq!(decision.verdict, Deny);
        decision.reason == Reason::Outside
    };
    let asking = "ask = ['Read(//opt/a)']";
    assert!(!is_outside(asking, "Read(//opt/a)"));
    assert!(is_outside(asking, "Read(//opt/b)"));
    let denying = "allow = ['Read(//opt)']\ndeny = ['Read(*.pem)']";
    assert!(!is_outside(denying, "Read(//opt/a.pem)"));
    assert!(is_outside(denying, "Read(//usr/a.pem)"));
}
