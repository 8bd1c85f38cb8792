// Floats as 96-bit integers in two's complement, the lowest word first. Floats come and go as their bits.
//
// The scale is set by a `peak` that no magnitude is above: its leading digit is bit 62, so 2^32 terms cannot overflow. If the peak is
// infinite, the first word counts the positive infinities instead, and the second the negative ones.

const SIGN_BIT = 0x80000000u;
const INFINITY_BITS = 0x7f800000u;
const NAN_BITS = 0x7fc00000u;

// The biased exponent of a magnitude. Subnormal numbers have that of the least normal one.
fn exponent_of(magnitude: u32) -> u32 {
    return max(magnitude >> 23u, 1u);
}

fn negated(words: vec3<u32>) -> vec3<u32> {
    return ~words + vec3(1u, u32(words.x == 0u), u32((words.x | words.y) == 0u));
}

fn to_fixed_point(bits: u32, peak: u32) -> vec3<u32> {
    if peak >= INFINITY_BITS {
        return vec3(u32(bits == INFINITY_BITS), u32(bits == (SIGN_BIT | INFINITY_BITS)), 0u);
    }
    let magnitude = bits & ~SIGN_BIT;
    let digits = (magnitude - ((exponent_of(magnitude) - 1u) << 23u)) << 7u;
    let shift = exponent_of(peak) - exponent_of(magnitude);

    var words = vec3(0u);
    if shift < 32u {
        words = vec3((digits << 1u) << (31u - shift), digits >> shift, 0u);
    } else if shift < 64u {
        words.x = digits >> (shift - 32u);
    }
    return select(words, negated(words), bits >= SIGN_BIT);
}

fn from_fixed_point(sum: vec3<u32>, peak: u32) -> u32 {
    if peak >= INFINITY_BITS {
        let is_invalid = peak > INFINITY_BITS || (sum.x > 0u && sum.y > 0u);
        return select(select(INFINITY_BITS, SIGN_BIT | INFINITY_BITS, sum.y > 0u), NAN_BITS, is_invalid);
    }
    if all(sum == vec3(0u)) {
        return 0u;
    }

    // Moves the leading digit up to the top, from bit 95, which is 33 above the peak's.
    let sign_bit = sum.z & SIGN_BIT;
    var words = select(sum, negated(sum), sign_bit != 0u);
    var exponent = i32(exponent_of(peak)) + 33;
    while words.z == 0u {
        words = vec3(0u, words.xy);
        exponent -= 32;
    }
    let zeros = countLeadingZeros(words.z);
    let digits = (words.z << zeros) | ((words.y >> 1u) >> (31u - zeros));
    exponent -= i32(zeros);
    if exponent > 254 {
        return sign_bit | INFINITY_BITS;
    }

    // A subnormal result has fewer digits, but at least one, since every term is a multiple of the least float. The leading digit of
    // any other result adds 1 to the exponent's field, as does rounding up to the next power of two.
    let normal_exponent = max(exponent, 1);
    let mantissa = ((digits >> u32(7 + normal_exponent - exponent)) + 1u) >> 1u;
    return sign_bit | ((u32(normal_exponent - 1) << 23u) + mantissa);
}
