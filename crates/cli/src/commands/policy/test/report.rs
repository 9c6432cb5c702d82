//! Test results as text and as JUnit's XML.

use super::super::counted;
use super::Suite;

impl Suite {
    fn failures(&self) -> usize {
        self.cases
            .iter()
            .filter(|case| case.failure.is_some())
            .count()
    }
}

pub(super) fn text(suites: &[Suite]) -> String {
    let mut text = String::new();
    for suite in suites {
        for case in &suite.cases {
            let mark = if case.failure.is_some() {
                "FAIL"
            } else {
                "ok  "
            };
            text += &format!("{mark} {}:{}  {}\n", suite.name, case.line, case.name);
            text.extend(
                case.failure
                    .iter()
                    .flatten()
                    .map(|line| format!("       {line}\n")),
            );
        }
    }
    let total = suites.iter().map(|suite| suite.cases.len()).sum();
    let failures: usize = suites.iter().map(Suite::failures).sum();
    text + &format!("{}, {failures} failed", counted(total, "test"))
}

pub(super) fn junit(suites: &[Suite]) -> String {
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n".to_owned();
    for suite in suites {
        let (file, total, failures) = (escaped(&suite.name), suite.cases.len(), suite.failures());
        xml += &format!(
            "  <testsuite name=\"{file}\" tests=\"{total}\" failures=\"{failures}\" errors=\"0\">\n"
        );
        for case in &suite.cases {
            let (name, line) = (escaped(&case.name), case.line);
            xml += &format!(
                "    <testcase name=\"{name}\" classname=\"{file}\" file=\"{file}\" line=\"{line}\""
            );
            xml += &match case.failure.as_deref() {
                Some([summary, details @ ..]) => {
                    let (summary, details) = (escaped(summary), escaped(&details.join("\n")));
                    format!(
                        ">\n      <failure message=\"{summary}\">{details}</failure>\n    </testcase>\n"
                    )
                }
                _ => "/>\n".to_owned(),
            };
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>"
}

/// Control characters are gone already.
fn escaped(text: &str) -> String {
    let text = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    text.replace('"', "&quot;")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
