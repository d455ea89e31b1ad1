//! The two plans that a search for a problem with expressions always times, whatever the model says.

use fftune::Recipe;
use fftune::internal::recipes::{Choices, Fuse, Node, Scheme};
use fftune::internal::search::{Candidate, SearchSpace};

/// The default's tree with the load's and the store's expressions fused, and with neither, if legal.
pub fn fused_and_not(space: SearchSpace, default: &Candidate) -> Vec<Candidate> {
    let root = &default.recipe.0;
    let recipes = [true, false].map(|fuses| Recipe(outline(root, fuses)));
    let recipes = recipes.iter().filter(|_| has_expressions(root));
    recipes.filter_map(|recipe| space.complete(recipe).ok()).collect()
}

fn has_expressions(node: &Node) -> bool {
    node.any(&|node| node.scheme == Scheme::Expressions)
}

/// Leaves everything else open.
fn outline(node: &Node, fuses: bool) -> Node {
    if !has_expressions(node) {
        return Node::new(Scheme::Any);
    }
    let child = |(at, child): (usize, &Node)| {
        let neighbour = if at == 0 { Fuse::Next } else { Fuse::Previous };
        let fuse = Some(if fuses { neighbour } else { Fuse::Off });
        match child.scheme {
            Scheme::Map => {
                Node { choices: Choices { fuse, ..Choices::default() }, ..Node::new(Scheme::Map) }
            }
            _ => outline(child, fuses),
        }
    };
    Node { children: node.children.iter().enumerate().map(child).collect(), ..node.clone() }
}
