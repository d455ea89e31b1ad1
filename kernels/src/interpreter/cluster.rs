//! What the blocks of a cluster do to each other, and the checks on it.
//!
//! Points that are sent wait in the mailbox until their block receives them, and points that are
//! fetched come from a copy that their block published. So a missing wait shows in any order of turns.

use super::block::{Block, Progress};
use super::memory::Storage;
use super::ordering::Horizon;
use super::transfer::{Grid, written_word};
use super::{Fault, FaultKind};
use crate::ir::{Address, Exchange, Value};

/// What the others can see of one block.
#[derive(Default)]
pub(super) struct Member {
    arrivals: u32,
    waits: u32,
    mailbox: Option<Mailbox>,
    published: Option<Publication>,
    /// The waits after which every fetch from it so far is known to be over.
    waits_owed: u32,
    /// Whether it has fetched since it last arrived.
    is_fetching: bool,
    has_ended: bool,
}

struct Publication {
    /// The arrival that tells the others of it.
    announced_at: u32,
    shared: Storage,
    /// What the block had loaded by then.
    done: Horizon,
}

struct Mailbox {
    /// The arrival that tells the others of it.
    announced_at: u32,
    missing_bytes: u32,
    /// Each word's place in shared memory, and its bits.
    words: Vec<(usize, u32)>,
    /// Each block that sent, and what it had loaded by then.
    senders: Vec<(u32, Horizon)>,
    is_received: bool,
}

impl Member {
    /// What it has published, as far as a block knows that has waited so many times.
    fn published_within(&self, waits: u32) -> Option<&Publication> {
        self.published.as_ref().filter(|it| it.announced_at <= waits)
    }
}

fn race(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Race, message)
}

impl Block<'_> {
    /// The blocks of its cluster, and its own place among them.
    fn cluster<'g>(&self, grid: &'g mut Grid) -> (&'g mut [Member], usize) {
        let blocks = self.program.kernel.cluster_blocks;
        let fresh = || (0..blocks).map(|_| Member::default()).collect();
        let members = grid.clusters.entry(self.index / blocks).or_insert_with(fresh);
        (members, (self.index % blocks) as usize)
    }

    pub fn exchange(&mut self, step: Exchange, grid: &mut Grid) -> Result<Progress, Fault> {
        if step.needs_every_thread() {
            self.require_every_thread()?;
        }
        let (members, own) = self.cluster(grid);
        match step {
            Exchange::Open { bytes } => {
                if self.active.len() > 1 || members[own].mailbox.is_some() {
                    return Err(race("a mailbox is opened more than once"));
                }
                members[own].mailbox = Some(Mailbox {
                    announced_at: members[own].arrivals + 1,
                    missing_bytes: bytes,
                    words: Vec::new(),
                    senders: Vec::new(),
                    is_received: false,
                });
            }
            Exchange::Arrive { releases } => {
                let member = &mut members[own];
                if member.arrivals > member.waits {
                    return Err(race("two arrivals, with no wait between"));
                }
                if std::mem::take(&mut member.is_fetching) && !releases {
                    return Err(race("an arrival may overtake the fetches before it"));
                }
                member.arrivals += 1;
                if releases && member.published.is_none() {
                    let (shared, done) = (self.shared.clone(), self.knowledge.so_far());
                    member.published =
                        Some(Publication { announced_at: member.arrivals, shared, done });
                }
            }
            Exchange::Wait => {
                if members.iter().any(|member| member.arrivals <= members[own].waits) {
                    return Ok(Progress::Blocked);
                }
                members[own].waits += 1;
                for (block, member) in (self.index - own as u32..).zip(&*members) {
                    let known = member.published_within(members[own].waits);
                    known.into_iter().for_each(|it| self.knowledge.learn(block, it.done));
                }
            }
            Exchange::Send { values, address, block } => self.send(values, address, block, grid)?,
            Exchange::Receive => return self.receive(&mut members[own]),
            Exchange::Fetch { values, address, block } => {
                self.fetch(values, address, block, grid)?
            }
        }
        Ok(Progress::Paused)
    }

    fn words_a_real(&self) -> usize {
        self.program.kernel.precision.real_bytes() as usize / 4
    }

    fn send(
        &mut self,
        values: [Value; 2],
        address: Address,
        block: u32,
        grid: &mut Grid,
    ) -> Result<(), Fault> {
        let cells = self.resolve(address, None, grid)?.cells;
        let (members, own) = self.cluster(grid);
        let waits = members[own].waits;
        let mailbox = members[block as usize].mailbox.as_mut();
        let mailbox = mailbox.filter(|mailbox| mailbox.announced_at <= waits).ok_or_else(|| {
            race(format!("block {block} of the cluster may not have opened its mailbox"))
        })?;
        let (words, before) = (self.words_a_real(), mailbox.words.len());
        for (thread, first) in cells {
            let reals = values.map(|value| self.lanes(value)[thread as usize]);
            let bits = |word: usize| (reals[word / words] >> (32 * (word % words))) as u32;
            mailbox.words.extend((0..2 * words).map(|word| (first + word, bits(word))));
        }
        let sent_bytes = 4 * (mailbox.words.len() - before) as u32;
        mailbox.missing_bytes = mailbox.missing_bytes.checked_sub(sent_bytes).ok_or_else(|| {
            race(format!("block {block} of the cluster is sent more bytes than it waits for"))
        })?;
        mailbox.senders.push((self.index, self.knowledge.so_far()));
        Ok(())
    }

    /// A point is sent only once the loads that it came from are over, so those are ordered too.
    fn receive(&mut self, member: &mut Member) -> Result<Progress, Fault> {
        let mailbox = member.mailbox.as_mut().filter(|it| it.announced_at <= member.waits);
        let mailbox = mailbox.ok_or_else(|| race("a wait on a mailbox that may not be open"))?;
        if mailbox.missing_bytes > 0 {
            return Ok(Progress::Blocked);
        }
        for (word, bits) in mailbox.words.drain(..) {
            if std::mem::replace(&mut self.shared.written[word], true) {
                return Err(race(format!("byte {} is sent, and written otherwise too", 4 * word)));
            }
            self.shared.words[word] = bits;
        }
        mailbox.senders.drain(..).for_each(|(block, sent)| self.knowledge.learn(block, sent));
        mailbox.is_received = true;
        Ok(Progress::Paused)
    }

    fn fetch(
        &mut self,
        values: [Value; 2],
        address: Address,
        block: u32,
        grid: &mut Grid,
    ) -> Result<(), Fault> {
        let cells = self.resolve(address, None, grid)?.cells;
        let (members, own) = self.cluster(grid);
        let (arrivals, waits) = (members[own].arrivals, members[own].waits);
        members[own].is_fetching = true;
        let owner = &mut members[block as usize];
        owner.waits_owed = owner.waits_owed.max(arrivals + 1);
        let published = owner.published_within(waits).filter(|_| !owner.has_ended);
        let Publication { shared, .. } = published.ok_or_else(|| {
            race(format!("block {block} of the cluster may not have published, or may have ended"))
        })?;
        let words = self.words_a_real();
        for (part, value) in values.into_iter().enumerate() {
            for &(thread, first) in &cells {
                let read = |bits: u64, word: usize| {
                    Ok(bits << 32
                        | u64::from(written_word(shared, first + part * words + word, thread)?))
                };
                self.lanes_mut(value)[thread as usize] = (0..words).rev().try_fold(0, read)?;
            }
        }
        Ok(())
    }

    /// A block's shared memory ends with it, so nothing may still be on its way there or back.
    pub fn leave_cluster(&self, grid: &mut Grid) -> Result<(), Fault> {
        let (members, own) = self.cluster(grid);
        let member = &mut members[own];
        if member.mailbox.as_ref().is_some_and(|mailbox| !mailbox.is_received) {
            return Err(race("a block ends while others may still send to it"));
        }
        if member.waits < member.waits_owed {
            return Err(race("a block ends while others may still fetch from it"));
        }
        if member.published.as_ref().is_some_and(|it| it.shared.words != self.shared.words) {
            return Err(race("a block writes to shared memory that it has published"));
        }
        member.has_ended = true;
        if members.iter().all(|member| member.has_ended) {
            grid.clusters.remove(&(self.index / self.program.kernel.cluster_blocks));
        }
        Ok(())
    }
}
