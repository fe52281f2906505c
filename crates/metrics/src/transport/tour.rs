//! Node potentials of a spanning tree, with a shift of a whole subtree in about √N steps.
//!
//! The tree's Euler tour has two tokens per node: an entry token and an exit token. A subtree is
//! the interval between its root's tokens. The tour is split into chunks in a circular linked list,
//! and a potential is a token's own part plus its chunk's offset. Moving a subtree relinks a few
//! chunks, and shifting it updates one offset per chunk, whereas a threaded tree visits every node.

#[derive(Clone, Copy, Default)]
struct Token {
    own: f64,
    /// The index in `slots`, which also determines the chunk.
    slot: u32,
}

#[derive(Clone, Copy, Default)]
struct Chunk {
    previous: u32,
    next: u32,
    len: u32,
}

pub(super) struct Tour {
    /// Token v enters node v, and token `nodes + v` exits it.
    nodes: u32,
    /// The capacity of a chunk is 2^`shift` tokens.
    shift: u32,
    tokens: Vec<Token>,
    slots: Vec<u32>,
    chunks: Vec<Chunk>,
    offsets: Vec<f64>,
    free_chunks: Vec<u32>,
}

impl Tour {
    /// The tour with tokens in this `order`, and a potential per node.
    pub fn new(order: &[u32], potentials: &[f64]) -> Self {
        // A split costs a chunk's length and a shift the number of chunks; about √N/2 balances
        // them.
        let shift = (potentials.len().ilog2() / 2).max(5) - 1;
        let count = order.len().div_ceil(1 << shift) as u32;
        let mut tokens = vec![Token::default(); order.len()];
        for (slot, &token) in order.iter().enumerate() {
            let own = potentials.get(token as usize).copied().unwrap_or(0.0);
            let slot = slot as u32;
            tokens[token as usize] = Token { own, slot };
        }
        let chunk = |index: u32| Chunk {
            previous: (index + count - 1) % count,
            next: (index + 1) % count,
            len: (order.len() as u32 - (index << shift)).min(1 << shift),
        };
        let mut slots = order.to_vec();
        slots.resize((count << shift) as usize, 0);
        Self {
            nodes: potentials.len() as u32,
            shift,
            tokens,
            slots,
            chunks: (0..count).map(chunk).collect(),
            offsets: vec![0.0; count as usize],
            free_chunks: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn get_potential(&self, node: u32) -> f64 {
        let token = self.tokens[node as usize];
        token.own + self.offsets[(token.slot >> self.shift) as usize]
    }

    /// All tokens in order, starting with the entry token of `root`.
    pub fn collect_tokens(&mut self, root: u32) -> Vec<u32> {
        self.split_chunk(root, 0);
        let mut order = Vec::with_capacity(self.tokens.len());
        let mut chunk = self.get_chunk(root);
        while order.len() < self.tokens.len() {
            let Chunk { next, len, .. } = self.chunks[chunk as usize];
            order.extend_from_slice(&self.slots[(chunk << self.shift) as usize..][..len as usize]);
            chunk = next;
        }
        order
    }

    /// Attaches a subtree to `new_parent` and adds `change` to its potentials, relative to the
    /// other nodes.
    ///
    /// `stem` is the path from the subtree's new root to its old one. If the subtree `is_majority`
    /// of the tree, the other nodes are shifted by −`change` instead.
    pub fn move_subtree(&mut self, stem: &[u32], new_parent: u32, change: f64, is_majority: bool) {
        let (new_root, down) = (stem[0], stem[stem.len() - 1]);
        let up = down + self.nodes;
        self.split_chunk(new_parent, 1);
        self.split_chunk(up, 1);
        if stem.len() > 1 {
            self.split_chunk(up, 0);
            self.split_chunk(new_root, 1);
            self.split_chunk(down, 1);
        }
        self.split_chunk(down, 0);
        let [first, last, turn, new_parent] =
            [down, up, new_root, new_parent].map(|t| self.get_chunk(t));
        let (before, after) = (self.get_previous(first), self.get_next(last));
        if is_majority {
            self.add_offset(after, before, -change);
        } else {
            self.add_offset(first, last, change);
        }
        self.link_chunks(before, after);
        self.link_chunks(last, self.get_next(new_parent));
        self.link_chunks(new_parent, first);
        let mut tail = last;
        if stem.len() > 1 {
            // Between `down` and `up` the tour is cyclic; it is rotated to start at the new root.
            let (head, remainder) = (self.get_next(first), self.get_next(turn));
            if remainder != last {
                tail = self.get_previous(last);
                self.link_chunks(first, remainder);
                self.link_chunks(tail, head);
                self.link_chunks(turn, last);
            }
            self.reverse_stem(stem);
        }
        for chunk in [new_parent, first, tail, turn, last, before, after] {
            self.merge_neighbours(chunk);
        }
    }

    /// Reassigns the tokens along a stem whose arcs have been reversed.
    fn reverse_stem(&mut self, stem: &[u32]) {
        let top = stem[stem.len() - 1];
        let slots = |tour: &Self, node: u32| {
            [node, node + tour.nodes].map(|token| tour.tokens[token as usize].slot)
        };
        let mut inherited = slots(self, top);
        for &node in stem {
            let potential = self.get_potential(node);
            let [down, up] = slots(self, node);
            for (token, slot) in [node, node + self.nodes].into_iter().zip(inherited) {
                let own = potential - self.offsets[(slot >> self.shift) as usize];
                self.tokens[token as usize] = Token { own, slot };
                self.slots[slot as usize] = token;
            }
            inherited = [up, down];
        }
    }

    fn get_chunk(&self, token: u32) -> u32 {
        self.tokens[token as usize].slot >> self.shift
    }

    fn get_next(&self, chunk: u32) -> u32 {
        self.chunks[chunk as usize].next
    }

    fn get_previous(&self, chunk: u32) -> u32 {
        self.chunks[chunk as usize].previous
    }

    fn link_chunks(&mut self, left: u32, right: u32) {
        self.chunks[left as usize].next = right;
        self.chunks[right as usize].previous = left;
    }

    fn add_offset(&mut self, mut chunk: u32, last: u32, change: f64) {
        self.offsets[last as usize] += change;
        while chunk != last {
            self.offsets[chunk as usize] += change;
            chunk = self.get_next(chunk);
        }
    }

    /// Ends a chunk just before `token` (`past` = 0) or just after it (`past` = 1).
    fn split_chunk(&mut self, token: u32, past: u32) {
        let chunk = self.get_chunk(token);
        let kept = self.tokens[token as usize].slot + past - (chunk << self.shift);
        if kept == 0 || kept == self.chunks[chunk as usize].len {
            return;
        }
        let new_chunk = self.free_chunks.pop().unwrap_or_else(|| {
            self.chunks.push(Chunk::default());
            self.offsets.push(0.0);
            self.slots.resize(self.chunks.len() << self.shift, 0);
            self.chunks.len() as u32 - 1
        });
        self.offsets[new_chunk as usize] = self.offsets[chunk as usize];
        self.link_chunks(new_chunk, self.get_next(chunk));
        self.link_chunks(chunk, new_chunk);
        self.move_tail(chunk, kept, new_chunk);
    }

    /// Moves all but the first `kept` tokens of chunk `from` to the end of chunk `to`.
    #[inline]
    fn move_tail(&mut self, from: u32, kept: u32, to: u32) {
        let count = self.chunks[from as usize].len - kept;
        let source = ((from << self.shift) + kept) as usize;
        let start = (to << self.shift) + self.chunks[to as usize].len;
        let change = self.offsets[from as usize] - self.offsets[to as usize];
        let moved = source..source + count as usize;
        for (&token, slot) in self.slots[moved.clone()].iter().zip(start..) {
            let token = &mut self.tokens[token as usize];
            token.own += change;
            token.slot = slot;
        }
        self.slots.copy_within(moved, start as usize);
        self.chunks[from as usize].len = kept;
        self.chunks[to as usize].len += count;
    }

    /// Merges `chunk` with the neighbours that fit, which keeps chunks half full on average.
    fn merge_neighbours(&mut self, chunk: u32) {
        if self.chunks[chunk as usize].len == 0 {
            return;
        }
        let previous = self.get_previous(chunk);
        let left = if self.merge_next(previous) { previous } else { chunk };
        self.merge_next(left);
    }

    fn merge_next(&mut self, chunk: u32) -> bool {
        let next = self.get_next(chunk);
        let len = self.chunks[chunk as usize].len + self.chunks[next as usize].len;
        let fits = next != chunk && len <= 1 << self.shift;
        if fits {
            self.move_tail(next, 0, chunk);
            self.link_chunks(chunk, self.get_next(next));
            self.free_chunks.push(next);
        }
        fits
    }
}
