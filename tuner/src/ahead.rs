//! Prepares work on several threads, and hands it over in order.

use std::sync::mpsc;

/// About `most` items are being prepared or wait their turn. It ends at the first error of `take`.
pub fn in_order<T: Send, P: Send, E>(
    items: impl Iterator<Item = T> + Send,
    most: usize,
    prepare: impl Fn(T) -> P + Sync,
    mut take: impl FnMut(P) -> Result<(), E>,
) -> Result<(), E> {
    let prepare = &prepare;
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(most);
        scope.spawn(move || {
            let mut threads = items.map(|item| scope.spawn(move || prepare(item)));
            threads.try_for_each(|thread| sender.send(thread).ok())
        });
        receiver.into_iter().try_for_each(|thread| {
            take(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}
