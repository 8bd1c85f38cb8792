// The key of an element, from its bits: an unsigned integer that ascends in the wanted order. The generator gives `IS_FLOAT`, and
// `params.flip` has the bits that are inverted first.

const SIGN = 0x80000000u;
const INFINITY_BITS = 0x7f800000u;
const GREATEST_KEY = 0xffffffffu;

fn key_of(bits: u32) -> u32 {
    let flipped = bits ^ params.flip;
    if !IS_FLOAT {
        return flipped;
    }

    // Numbers lie on either side of the middle key, which is that of the zeros.
    let magnitude = bits & ~SIGN;
    let key = select(SIGN + magnitude, SIGN - magnitude, flipped >= SIGN);
    return select(key, GREATEST_KEY, magnitude > INFINITY_BITS);
}
