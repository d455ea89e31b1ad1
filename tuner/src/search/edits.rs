//! Moves the settings of one launch from recipe to recipe.

use fftune::internal::{Candidate, Node, SearchSpace};

/// The leaf of each pass of a launch.
pub type Leaves = Vec<Node>;

pub fn leaves(candidate: &Candidate, launch: usize) -> Leaves {
    let paths = candidate.schedule.leaves.get(launch).into_iter().flatten();
    paths.filter_map(|path| candidate.recipe.0.at(path).cloned()).collect()
}

/// `base` with other settings for one launch, if that is legal.
pub fn with_leaves(
    space: &SearchSpace,
    base: &Candidate,
    launch: usize,
    leaves: &[Node],
) -> Option<Candidate> {
    let paths = base.schedule.leaves.get(launch).filter(|paths| paths.len() == leaves.len())?;
    let mut recipe = base.recipe.clone();
    for (path, leaf) in paths.iter().zip(leaves) {
        *recipe.0.at_mut(path).filter(|old| old.scheme == leaf.scheme)? = leaf.clone();
    }
    space.complete(&recipe).ok()
}

/// Repeats on `onto` whatever was changed between `from` and `to`.
pub fn merged(from: &[Node], to: &[Node], onto: &[Node]) -> Leaves {
    let merge = |((from, to), onto): ((&Node, &Node), &Node)| {
        let mut node = onto.clone();
        if from.choices != to.choices {
            node.choices = to.choices;
        }
        if let (Some(from), Some(to), Some(settings)) = (&from.kernel, &to.kernel, &mut node.kernel)
        {
            macro_rules! repeat_changes {
                ($($($field:ident)&+),*) => {$(
                    if $(from.$field != to.$field)||+ {
                        $(settings.$field.clone_from(&to.$field);)+
                    }
                )*};
            }
            // The shape of a block only makes sense as a whole.
            repeat_changes!(
                radices & threads & width,
                resident_blocks,
                padding,
                half_exchange,
                twiddle_products,
                staged_load,
                staged_store,
                streaming,
                prefetch,
                diagonal
            );
        }
        node
    };
    from.iter().zip(to).zip(onto).map(merge).collect()
}
