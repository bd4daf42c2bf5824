//! A vector clock over any number of agents.
//!
//! It is a trie whose nodes are shared. A join stops where the two sides have one node, so handing a lock through
//! many blocks costs a few nodes for each.

use std::sync::Arc;

const BITS: u32 = 4;
const FAN_OUT: usize = 1 << BITS;

type Link = Option<Arc<Node>>;

#[derive(Clone)]
enum Node {
    Leaf([u32; FAN_OUT]),
    Branch([Link; FAN_OUT]),
}

/// For each agent, the time before which its accesses are known of.
#[derive(Clone, Default)]
pub struct Clock {
    root: Link,
    /// The levels of branches.
    height: u32,
}

fn digit(agent: u64, level: u32) -> usize {
    (agent >> (BITS * level)) as usize % FAN_OUT
}

impl Clock {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    fn reaches(&self, agent: u64) -> bool {
        agent >> (BITS * self.height) >> BITS == 0
    }

    pub fn get(&self, agent: u64) -> u32 {
        let mut link = self.root.as_ref().filter(|_| self.reaches(agent));
        for level in (0..=self.height).rev() {
            match link.map(|node| &**node) {
                Some(Node::Branch(links)) => link = links[digit(agent, level)].as_ref(),
                Some(Node::Leaf(times)) => return times[digit(agent, level)],
                None => break,
            }
        }
        0
    }

    pub fn raise(&mut self, agent: u64, time: u32) {
        if self.get(agent) >= time {
            return;
        }
        while !self.reaches(agent) {
            self.grow();
        }
        let mut link = &mut self.root;
        for level in (0..=self.height).rev() {
            let empty = || if level == 0 { Node::Leaf([0; _]) } else { Node::Branch(Default::default()) };
            match Arc::make_mut(link.get_or_insert_with(|| Arc::new(empty()))) {
                Node::Branch(links) => link = &mut links[digit(agent, level)],
                Node::Leaf(times) => return times[digit(agent, level)] = time,
            }
        }
    }

    fn grow(&mut self) {
        self.height += 1;
        self.root = self.root.take().map(|root| {
            let mut links: [Link; FAN_OUT] = Default::default();
            links[0] = Some(root);
            Arc::new(Node::Branch(links))
        });
    }

    pub fn join(&mut self, other: &Self) {
        if other.is_empty() {
            return;
        }
        let mut other = other.clone();
        while self.height != other.height {
            if self.height < other.height { self.grow() } else { other.grow() }
        }
        self.root = joined(&self.root, &other.root);
    }
}

fn is_same(first: &Link, second: &Link) -> bool {
    first.as_ref().map(Arc::as_ptr) == second.as_ref().map(Arc::as_ptr)
}

/// Gives one of the two sides wherever that has it all, which keeps nodes shared.
fn joined(first: &Link, second: &Link) -> Link {
    let (Some(ours), Some(theirs), false) = (first, second, is_same(first, second)) else {
        return first.as_ref().or(second.as_ref()).cloned();
    };
    let (node, is_ours, is_theirs) = match (&**ours, &**theirs) {
        (Node::Leaf(ours), Node::Leaf(theirs)) => {
            let times = std::array::from_fn(|at| ours[at].max(theirs[at]));
            (Node::Leaf(times), times == *ours, times == *theirs)
        }
        (Node::Branch(ours), Node::Branch(theirs)) => {
            let links: [Link; FAN_OUT] = std::array::from_fn(|at| joined(&ours[at], &theirs[at]));
            let equals =
                |side: &[Link; FAN_OUT]| links.iter().zip(side).all(|(link, own)| is_same(link, own));
            let is_ours = equals(ours);
            let is_theirs = equals(theirs);
            (Node::Branch(links), is_ours, is_theirs)
        }
        _ => unreachable!("the two are of one height"),
    };
    match (is_ours, is_theirs) {
        (_, true) => second.clone(),
        (true, _) => first.clone(),
        _ => Some(Arc::new(node)),
    }
}

#[test]
fn a_join_has_the_later_time_of_each_agent_and_leaves_its_sides() {
    let mut near = Clock::default();
    let mut far = Clock::default();
    near.raise(3, 5);
    near.raise(20, 9);
    far.raise(20, 2);
    far.raise(1 << 50, 7);
    let mut both = near.clone();
    both.join(&far);
    assert_eq!([3, 20, 1 << 50, 4, u64::MAX].map(|agent| both.get(agent)), [5, 9, 7, 0, 0]);
    assert_eq!([near.get(1 << 50), far.get(20)], [0, 2]);

    far.join(&both);
    assert!(is_same(&far.root, &both.root));
}
