//! Running a workflow: each step as soon as what it needs has ended, and its items as slots come free.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use futures_util::StreamExt;
use futures_util::stream::{self, FuturesUnordered};
use pinfold_engine::ToolResult;
use pinfold_policy::{Agent, Tool, printable};
use serde_json::json;

use super::state::{State, digest, stamp};
use super::{ItemReport, Items, Progress, Report, Step, StepReport, Workflow};
use crate::defuse::disarm;
use crate::schema::Schema;
use crate::subagent::Child;
use crate::{Cancel, Ending, Error, Event, Harness, Outcome, Speaker, prompts};

struct Runner<'a, P> {
    run: &'a Harness,
    /// The names of the steps whose agents may change files.
    writers: Vec<&'a str>,
    /// The run's own agent, which the steps are children of.
    speaker: Speaker,
    cancel: &'a Cancel,
    progress: P,
    state: Mutex<Option<State>>,
    /// Set when no further subagent could succeed.
    halted: OnceLock<Ending>,
}

/// A step that has ended.
struct Ended {
    report: StepReport,
    hand_off: Arc<str>,
}

/// A step that is ready, with all that its items share.
struct Job<'a> {
    step: &'a Step,
    agent: &'a Agent,
    model: String,
    schema: Option<Arc<Schema>>,
    inputs: BTreeMap<usize, Arc<str>>,
    /// Covers all but the item that a result depends on.
    digest: String,
}

impl Workflow {
    /// Runs the steps as children of the run's agent. An error means that nothing was sent.
    ///
    /// Results are saved in Pinfold's state folder as they come, and a later run uses them unless it is to `restart`.
    pub async fn run(
        &self,
        run: &Harness,
        restart: bool,
        cancel: &Cancel,
        progress: impl Fn(Progress<'_>),
    ) -> Result<Report, Error> {
        let policy = run.engine().policy();
        let speaker = run.speaker(run.engine().agent(), String::new(), None);
        let may_write = |step: &&Step| {
            policy
                .for_agent(&step.agent)
                .is_ok_and(|rights| rights.offers(Tool::Edit) || rights.offers(Tool::Write))
        };
        let writers = self
            .steps
            .iter()
            .filter(may_write)
            .map(|step| step.name.as_str())
            .collect();
        let mut runner = Runner {
            run,
            writers,
            speaker,
            cancel,
            progress,
            state: Mutex::default(),
            halted: OnceLock::new(),
        };
        if let Some(refused) = self.first_refused(policy)?
            && let Err(refusal) = run.engine().spawn(&refused.agent, &cancel.control).await
        {
            let problem = runner.refusal(
                "Agent",
                &refused.name,
                json!({"subagent_type": refused.agent}),
                refusal,
            );
            let steps = self
                .steps
                .iter()
                .map(|step| match step.name == refused.name {
                    true => StepReport::without_items(&step.name, problem.clone()),
                    false => StepReport::without_items(
                        &step.name,
                        format!("not run, since step `{}` is refused", refused.name),
                    ),
                });
            return Ok(Report {
                steps: steps.collect(),
                refused: true,
                state: None,
            });
        }
        match &policy.places().state {
            Some(folder) => {
                runner.state = Mutex::new(Some(State::open(
                    folder,
                    &policy.places().directory(),
                    &self.identity,
                    restart,
                )?))
            }
            None => (runner.progress)(Progress::Unsaved(
                "there is no state folder; set HOME or XDG_STATE_HOME",
            )),
        }
        let steps = runner.steps(&self.steps).await;
        Ok(Report {
            steps,
            refused: false,
            state: runner
                .state
                .into_inner()
                .unwrap_or_else(PoisonError::into_inner),
        })
    }
}

impl<P: Fn(Progress<'_>)> Runner<'_, P> {
    async fn steps(&self, steps: &[Step]) -> Vec<StepReport> {
        let mut waiting: Vec<(usize, &Step)> = steps.iter().enumerate().collect();
        let mut running = FuturesUnordered::new();
        let mut ended = BTreeMap::new();
        loop {
            for (position, step) in waiting.extract_if(.., |(_, step)| {
                step.needs.iter().all(|need| ended.contains_key(need))
            }) {
                let job = self.job(step, &ended);
                running.push(async move {
                    let report = async { self.step(job?).await }.await;
                    (
                        position,
                        report.unwrap_or_else(|problem| {
                            StepReport::without_items(&step.name, problem)
                        }),
                    )
                });
            }
            let Some((position, report)) = running.next().await else {
                return ended.into_values().map(|ended| ended.report).collect();
            };
            let is_needed = steps.iter().any(|step| step.needs.contains(&position));
            let hand_off = if is_needed {
                report.hand_off().into()
            } else {
                Arc::default()
            };
            ended.insert(position, Ended { report, hand_off });
        }
    }

    fn job<'a>(
        &'a self,
        step: &'a Step,
        ended: &BTreeMap<usize, Ended>,
    ) -> Result<Job<'a>, String> {
        let mut inputs = BTreeMap::new();
        for (need, Ended { report, hand_off }) in step
            .needs
            .iter()
            .filter_map(|need| ended.get_key_value(need))
        {
            if report.problem.is_some() || !report.has_results() {
                return Err(format!("not run, since step `{}` failed", report.name));
            }
            inputs.insert(*need, hand_off.clone());
        }
        let agent = self
            .run
            .engine()
            .policy()
            .agent(&step.agent)
            .ok_or("its agent is not defined")?;
        let model = self.run.model_of(Some(agent), self.run.endpoint().model());
        let schema = step.schema.clone().or_else(|| self.run.schema_of(agent));
        let instruction = schema
            .as_deref()
            .map(Schema::instruction)
            .unwrap_or_default();
        // Steps that are only waited for count too: they may have changed the files that this one reads.
        let results = inputs.values().map(|result| &**result);
        let digest = digest(
            [&step.name, &agent.name, &agent.prompt, &model, &instruction]
                .map(String::as_str)
                .into_iter()
                .chain(results),
        );
        Ok(Job {
            step,
            agent,
            model,
            schema,
            inputs,
            digest,
        })
    }

    async fn step(&self, job: Job<'_>) -> Result<StepReport, String> {
        let name = &job.step.name;
        let items = self.items(job.step).await?;
        let total = items.len();
        (self.progress)(Progress::Began { step: name, total });
        // The same item twice asks for two opinions.
        let mut seen = HashMap::new();
        let repeats: Vec<usize> = items
            .iter()
            .map(|item| {
                *seen
                    .entry(item)
                    .and_modify(|count| *count += 1)
                    .or_insert(0)
            })
            .collect();
        let job = &job;
        let work = items.into_iter().zip(repeats).enumerate().map(
            |(position, (item, repeat))| async move {
                (position, self.item(job, position, item, repeat).await)
            },
        );
        let parallel = self.run.engine().policy().limits().parallel_agents.max(1) as usize;
        let mut work = stream::iter(work).buffer_unordered(parallel);
        let mut reports = BTreeMap::new();
        while let Some((position, report)) = work.next().await {
            if let Some(report) = report {
                (self.progress)(Progress::Advanced {
                    step: name,
                    ended: reports.len() + 1,
                    total,
                    item: &report,
                });
                reports.insert(position, report);
            }
        }
        let problem =
            self.halt()
                .filter(|_| reports.len() < total)
                .map(|ending| match job.step.for_each {
                    Some(_) => format!(
                        "{} of {total} items were not begun: {ending}",
                        total - reports.len()
                    ),
                    None => format!("not run: {ending}"),
                });
        Ok(StepReport {
            name: name.clone(),
            items: reports.into_values().collect(),
            problem,
        })
    }

    /// A glob is expanded only now, so that it finds what earlier steps wrote.
    async fn items(&self, step: &Step) -> Result<Vec<Option<String>>, String> {
        let items = match &step.for_each {
            None => return Ok(vec![None]),
            Some(Items::List(items)) => items.clone(),
            Some(Items::Glob(pattern)) => {
                match self.run.engine().glob(pattern, &self.cancel.control).await {
                    Ok(paths) if paths.is_empty() => {
                        return Err(format!("`{pattern}` matches no file that may be read"));
                    }
                    Ok(paths) => paths,
                    Err(refusal) => {
                        return Err(self.refusal(
                            "Glob",
                            &step.name,
                            json!({"pattern": pattern}),
                            refusal,
                        ));
                    }
                }
            }
        };
        Ok(items.into_iter().map(Some).collect())
    }

    /// `None` if the workflow was halted before the item's turn.
    async fn item(
        &self,
        job: &Job<'_>,
        position: usize,
        item: Option<String>,
        repeat: usize,
    ) -> Option<ItemReport> {
        let shown = match (&job.step.for_each, item.as_deref().unwrap_or_default()) {
            // The repository chose this name.
            (Some(Items::Glob(_)), path) => disarm(&printable(path.as_bytes()), "\\"),
            (_, item) => item.to_owned(),
        };
        let prompt = job.step.prompt.render(&shown, |need| {
            job.inputs.get(&need).map_or("", |result| result)
        });
        let task_digest = digest([
            &job.digest,
            item.as_deref().unwrap_or_default(),
            &prompt,
            &repeat.to_string(),
        ]);
        let current_key = || digest([&task_digest, &self.stamp(job.step, item.as_deref())]);
        let key = current_key();
        if let Some(outcome) = self.with_state(|state| state.as_mut()?.take(&key)) {
            return Some(ItemReport {
                item,
                outcome,
                resumed: true,
            });
        }
        let slot = self
            .run
            .slot(self.cancel)
            .await
            .filter(|_| self.halt().is_none())?;
        let (id, task) = match &item {
            Some(item) => (
                format!("{}[{position}]", job.step.name),
                format!("{} {item}", job.step.name),
            ),
            None => (job.step.name.clone(), job.step.name.clone()),
        };
        let outcome = match self
            .run
            .engine()
            .spawn(&job.agent.name, &self.cancel.control)
            .await
        {
            Ok(engine) => {
                let speaker = self.run.speaker(&job.agent.name, task, Some(id));
                let child = Child {
                    agent: job.agent,
                    engine,
                    speaker,
                    model: job.model.clone(),
                    schema: job.schema.clone(),
                    slot,
                };
                child
                    .fresh(self.run, prompts::STEP)
                    .send_after(Vec::new(), prompt, self.cancel)
                    .await
            }
            Err(refusal) => Outcome::new(Ending::Failed(self.refusal(
                "Agent",
                &id,
                json!({"subagent_type": job.agent.name}),
                refusal,
            ))),
        };
        match &outcome.ending {
            // The result goes with the file as the agent left it.
            Ending::Done if self.writers.contains(&job.step.name.as_str()) => {
                self.save(current_key(), &outcome)
            }
            Ending::Done => self.save(key, &outcome),
            Ending::Unavailable(_) => drop(self.halted.set(outcome.ending.clone())),
            _ => {}
        }
        Some(ItemReport {
            item,
            outcome,
            resumed: false,
        })
    }

    /// Tells apart the versions of a glob's file, so that a result about an old one is not resumed. Where another step
    /// may write, a change is likely the workflow's own, and no reason to pay again.
    fn stamp(&self, step: &Step, item: Option<&str>) -> String {
        match (&step.for_each, item) {
            (Some(Items::Glob(_)), Some(path))
                if self.writers.iter().all(|writer| *writer == step.name) =>
            {
                stamp(&self.run.engine().policy().places().directory().join(path))
            }
            _ => String::new(),
        }
    }

    /// Why no more subagents start.
    fn halt(&self) -> Option<Ending> {
        let cancelled = self.cancel.is_cancelled().then_some(Ending::Cancelled);
        cancelled
            .or_else(|| self.halted.get().cloned())
            .or_else(|| self.run.exhaustion())
    }

    fn with_state<T>(&self, work: impl FnOnce(&mut Option<State>) -> T) -> T {
        work(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn save(&self, key: String, outcome: &Outcome) {
        if let Some(Err(error)) = self.with_state(|state| Some(state.as_mut()?.save(key, outcome)))
        {
            (self.progress)(Progress::Unsaved(&error.to_string()));
        }
    }

    /// Reports the denials of a call that the workflow itself made, and gives the reason.
    fn refusal(
        &self,
        tool: &str,
        id: &str,
        input: serde_json::Value,
        refusal: ToolResult,
    ) -> String {
        for denial in &refusal.denials {
            self.run.tell(
                &self.speaker,
                Event::Denied {
                    tool,
                    id,
                    input: &input,
                    denial,
                },
            );
        }
        refusal.content.trim_start_matches("pinfold: ").to_owned()
    }
}
