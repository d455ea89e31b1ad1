//! Draws any legal recipe, so that tests reach the ones that the model would never pick.

use super::moves::{fusion_patterns, move_node, possible_fuses};
use super::search::Search;
use super::settings::ranked;
use super::trees::lone_group;
use super::{Candidate, Effort};
use crate::description::Family;
use crate::error::{Error, Result};
use crate::recipe::{Fuse, Node, Scheme, switches};
use crate::schedule::{Draft, fusion};
use crate::schemes::{SCHEMES, Task};
use fftune_kernels::spec::Settings;

const ATTEMPTS: usize = 400;
/// Below this depth a tree takes a single kernel wherever it can, so that it ends.
const FREE_DEPTH: usize = 2;

type Pick<'a> = &'a mut dyn FnMut(usize) -> usize;

fn one_of<T: Clone>(options: &[T], pick: Pick) -> Result<T> {
    match options.len() {
        0 => Err(Error::illegal("nothing to choose from")),
        count => Ok(options[pick(count)].clone()),
    }
}

impl Search<'_> {
    pub fn random(&self, task: &Task, pick: Pick) -> Result<Candidate> {
        let mut attempt = || {
            let mut root = self.random_node(task, 0, pick)?;
            if self.space.device.pipelining_verified {
                self.add_random_pipelines(&mut root, pick)?;
            }
            self.lower(root)
        };
        (1..ATTEMPTS).find_map(|_| attempt().ok()).map_or_else(attempt, Ok)
    }

    fn random_node(&self, task: &Task, depth: usize, pick: Pick) -> Result<Node> {
        if task.is_move() {
            return self.random_leaf(
                task,
                move_node(task, &Node::new(Scheme::Any), Fuse::Off)?,
                pick,
            );
        }
        let applicable: Vec<_> =
            SCHEMES.iter().filter(|definition| definition.applies(task)).collect();
        let prefers_first = depth >= FREE_DEPTH || (depth > 0 && pick(2) == 0);
        let first = applicable.first().copied().filter(|_| prefers_first);
        let mut error = Error::illegal("no scheme applies");
        for definition in first.into_iter().chain(one_of(&applicable, pick)) {
            let mut node = Node::new(definition.scheme);
            node.choices = one_of(&(definition.choices)(task), pick)?;
            node.choices.pitch = (definition.has_pitch && pick(3) == 0).then(|| 1 + pick(8) as u64);
            let steps = definition.steps(task, &node.choices);
            let finished = if steps.is_empty() {
                self.random_leaf(task, node, pick)
            } else {
                self.random_children(node, &steps, depth, pick)
            };
            match finished {
                Ok(node) => return Ok(node),
                Err(failure) => error = failure,
            }
        }
        Err(error)
    }

    fn random_children(
        &self,
        mut node: Node,
        steps: &[Task],
        depth: usize,
        pick: Pick,
    ) -> Result<Node> {
        let pattern = one_of(&fusion_patterns(steps, |at| possible_fuses(steps, at)), pick)?;
        for (at, step) in fusion::fuse(steps, &pattern)?.into_iter().enumerate() {
            node.children.push(match step {
                Some(step) => self.random_node(&step, depth + 1, pick)?,
                None => move_node(&steps[at], &Node::new(Scheme::Any), pattern[at])?,
            });
        }
        Ok(node)
    }

    fn random_leaf(&self, task: &Task, node: Node, pick: Pick) -> Result<Node> {
        let (device, group) = (self.space.device, lone_group(task)?);
        let usual = one_of(
            &ranked(
                &self.profiles(&group)[0],
                &Settings::default(),
                self.model,
                Some(Effort::Normal),
                usize::MAX,
            ),
            pick,
        )?
        .1;
        let mut odd = usual.clone();
        odd.width = if pick(2) == 0 { 1 + pick(12) as u32 } else { odd.width };
        if device.family != Family::Cpu {
            odd.threads = if pick(2) == 0 {
                1 + pick(device.block_threads.min(160) as usize) as u32
            } else {
                odd.threads
            };
            for (_, switch) in switches(&mut odd) {
                *switch ^= pick(4) == 0;
            }
        }
        let settings = if self.pick(&group, vec![odd.clone()]).is_ok() { odd } else { usual };
        Ok(Node { kernel: Some(settings), ..node })
    }

    /// Joins some neighbouring kernels, where that is legal.
    fn add_random_pipelines(&self, root: &mut Node, pick: Pick) -> Result<()> {
        for pair in Draft::new(self.space.problem, self.space.demands, root)?.leaves.windows(2) {
            let mut joined = root.clone();
            let threads = joined.at_mut(&pair[0].path).filter(|_| pick(3) == 0).and_then(|first| {
                first.choices.lag = Some(1 + pick(2 * self.usual_lag() as usize) as u32);
                Some(first.kernel.as_ref()?.threads)
            });
            if let Some((threads, second)) =
                threads.zip(joined.at_mut(&pair[1].path).and_then(|second| second.kernel.as_mut()))
            {
                second.threads = threads;
                if self.lower(joined.clone()).is_ok() {
                    *root = joined;
                }
            }
        }
        Ok(())
    }
}
