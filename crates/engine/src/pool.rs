//! Threads for calls, with the stack that the interpreter needs. They are kept a while, and never queue work.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::oneshot;

use crate::sync::lock;

const KEEP_IDLE: Duration = Duration::from_secs(10);

/// A job frees its thread first and then hands over its result, so that the next call finds the thread idle.
type Job = Box<dyn FnOnce(&dyn Fn()) + Send>;

#[derive(Default)]
pub(crate) struct Pool(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    wake: Condvar,
}

#[derive(Default)]
struct State {
    /// Each has an idle thread set aside for it.
    jobs: VecDeque<Job>,
    idle: usize,
}

impl Pool {
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        let (sender, receiver) = oneshot::channel();
        self.start(Box::new(move |set_idle| {
            let result = work();
            set_idle();
            // The caller may have gone.
            let _ = sender.send(result);
        }))?;
        (receiver.await).map_err(|_| io::Error::other("its thread stopped"))
    }

    fn start(&self, job: Job) -> io::Result<()> {
        let mut state = lock(&self.0.state);
        if state.idle > state.jobs.len() {
            state.jobs.push_back(job);
            drop(state);
            self.0.wake.notify_one();
            return Ok(());
        }
        drop(state);
        let shared = Arc::clone(&self.0);
        let thread = std::thread::Builder::new().name("pinfold-call".into());
        let thread = thread.stack_size(pinfold_shell::STACK_SIZE);
        thread.spawn(move || shared.serve(job)).map(drop)
    }
}

impl Shared {
    fn serve(&self, first: Job) {
        let mut next = Some(first);
        while let Some(job) = next {
            job(&|| lock(&self.state).idle += 1);
            let waited = (self.wake)
                .wait_timeout_while(lock(&self.state), KEEP_IDLE, |it| it.jobs.is_empty());
            let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            state.idle -= 1;
            next = state.jobs.pop_front();
        }
    }
}
