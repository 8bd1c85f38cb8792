// Takes a workgroup's terms into the totals of their cells. A cell has a total for each of its PARTS, and a total has WORDS words, the
// lowest first. The generator adds those two, `term_at`, `amount_of`, and `update_cache`, which is the same atomic operation as
// `update_totals`.
//
// Atomic operations on one word of the GPU's memory wait for each other. So a workgroup collects what it can in a cache, where total
// number `t` can have the slot `t % SLOTS`. If there are more totals than slots, a sample of the terms decides which own them, and
// that favours the busy ones. Who owns a slot may differ from run to run, but integers add up to the same either way.

const SLOTS = 4096u / (WORDS + 1u);

var<workgroup> owners: array<atomic<u32>, SLOTS>;
var<workgroup> cache: array<atomic<u32>, SLOTS * WORDS>;

struct Term {
    has_bin: bool,
    cell: u32,
    // The bits of each part of its value.
    bits: vec2<u32>,
}

// Takes `amount` into a total, or into its slot. The thread whose addition wraps a word carries into the next.
fn update(total: u32, is_cached: bool, amount: vec3<u32>) {
    var carry = 0u;
    for (var word = 0u; word < WORDS; word++) {
        let added = amount[word] + carry;
        carry = u32(added < carry);
        if added != 0u {
            var old: u32;
            if is_cached {
                old = update_cache(total % SLOTS * WORDS + word, added);
            } else {
                old = update_totals(total * WORDS + word, added);
            }
            carry = u32(old + added < added);
        }
    }
}

fn clear_cache(thread: u32) {
    for (var slot = thread; slot < SLOTS; slot += WORKGROUP_SIZE) {
        atomicStore(&owners[slot], slot);
        for (var word = 0u; word < WORDS; word++) {
            atomicStore(&cache[slot * WORDS + word], 0u);
        }
    }
}

fn claim_slots(term: Term) {
    for (var part = 0u; part < PARTS && term.has_bin; part++) {
        let total = term.cell * PARTS + part;
        atomicStore(&owners[total % SLOTS], total);
    }
}

fn take_term(term: Term) {
    for (var part = 0u; part < PARTS && term.has_bin; part++) {
        let total = term.cell * PARTS + part;
        update(total, atomicLoad(&owners[total % SLOTS]) == total, amount_of(total, term.bits[part]));
    }
}

// A slot that no term has reached holds 0 and updates nothing, so it does not matter if its owner is beyond the last total.
fn empty_cache(thread: u32) {
    for (var slot = thread; slot < SLOTS; slot += WORKGROUP_SIZE) {
        var amount = vec3(0u);
        for (var word = 0u; word < WORDS; word++) {
            amount[word] = atomicLoad(&cache[slot * WORDS + word]);
        }
        update(atomicLoad(&owners[slot]), false, amount);
    }
}

fn run(group: u32, thread: u32) {
    let start = group * params.terms_per_group;
    let end = start + min(params.terms_per_group, params.terms - start);

    clear_cache(thread);
    workgroupBarrier();
    if start + thread < end {
        claim_slots(term_at(start + thread));
    }
    workgroupBarrier();
    for (var index = start + thread; index < end; index += WORKGROUP_SIZE) {
        take_term(term_at(index));
    }
    workgroupBarrier();
    empty_cache(thread);
}
