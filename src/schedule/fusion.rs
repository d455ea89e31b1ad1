//! The one way to fuse: a step that only moves data hands its far end, and its work, to a neighbour.

use crate::error::{Error, Result};
use crate::problem::Kind;
use crate::recipe::Node;
use crate::schemes::{End, Fuse, Rotation, Scheme, Subproblem};

/// The transform that the move at `at` would join.
pub(crate) fn neighbour(steps: &[Subproblem], at: usize, fuse: Fuse) -> Option<usize> {
    let works = |end: &End| end.edge.view.formula.is_some() || !end.edge.view.is_one_to_one();
    let neighbour = match fuse {
        Fuse::Off => None,
        _ if matches!(steps[at].only, Some(Scheme::BufferCopy | Scheme::Sum)) => None,
        // Fusing drops the near view, which must then do no work.
        Fuse::Previous if works(&steps[at].load) => None,
        Fuse::Next if works(&steps[at].store) => None,
        Fuse::Previous => at.checked_sub(1),
        Fuse::Next => Some(at + 1),
    };
    neighbour.filter(|neighbour| steps.get(*neighbour).is_some_and(|step| !step.is_move()))
}

/// What is left of each step once `fuses` are applied; `None` for a move that was absorbed.
pub(crate) fn fuse(steps: &[Subproblem], fuses: &[Fuse]) -> Result<Vec<Option<Subproblem>>> {
    let mut left: Vec<_> = steps
        .iter()
        .zip(fuses)
        .map(|(step, fuse)| (*fuse == Fuse::Off).then(|| step.clone()))
        .collect();
    for (at, &fuse) in fuses.iter().enumerate().filter(|(_, fuse)| **fuse != Fuse::Off) {
        let moved = &steps[at];
        let host = neighbour(steps, at, fuse)
            .filter(|_| moved.is_move())
            .and_then(|host| left[host].as_mut());
        let host = host.ok_or_else(|| {
            Error::illegal(
                "only a step that transforms nothing can fuse, into a transform beside it",
            )
        })?;
        let (own, far, near) = match fuse {
            Fuse::Next => (&mut host.load, &moved.load, &moved.store),
            Fuse::Previous | Fuse::Off => (&mut host.store, &moved.store, &moved.load),
        };
        let inner = std::mem::replace(own, far.clone());
        if moved.only == Some(Scheme::Map) {
            // It runs over the stored elements, and leaves their places to the transform.
            own.edge.view.crops.clone_from(&inner.edge.view.crops);
            own.edge.view.images.clone_from(&inner.edge.view.images);
        }
        own.edge.append(near.edge.clone().reversed());
        own.edge.append(inner.edge);
    }
    Ok(left)
}

/// The name of the fusion of the move at `at`, if it is on.
pub(super) fn name(steps: &[Subproblem], nodes: &[Node], at: usize) -> Option<&'static str> {
    let fuse = nodes[at].choices.fuse?;
    let host = neighbour(steps, at, fuse)?;
    let lone_real_step =
        |child: &Node| child.scheme == Scheme::RealStep && child.choices.fuse == Some(Fuse::Off);
    Some(match (nodes[at].scheme, fuse, steps[host].kind) {
        (Scheme::RealStep, Fuse::Next, _) => "C2R_STOCKHAM",
        (Scheme::RealStep, ..) => "STOCKHAM_R2C",
        (Scheme::Copy, Fuse::Next, _) => "WIDEN",
        (Scheme::Copy, ..) => "NARROW",
        (Scheme::Map, ..) => "MAP",
        (Scheme::Multiply, ..) => "MULTIPLY",
        (_, Fuse::Next, Kind::C2r) => "TRANSPOSE_C2R",
        (_, Fuse::Next, _) => "TR",
        (.., Kind::R2c) if nodes[host].children.iter().any(lone_real_step) => "R2C_TRANSPOSE",
        (.., Kind::R2c) => "STOCKHAM_R2C_TRANSPOSE",
        _ => match steps[at].store.rotation {
            Some(Rotation::FirstToBack) => "RT_Z_XY",
            Some(Rotation::LastToFront) => "RT_XY_Z",
            None => "RT",
        },
    })
}
