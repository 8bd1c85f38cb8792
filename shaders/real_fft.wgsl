// Goes between the half spectrum of a real array and the spectrum of its pairs.
//
// If E and O are the spectra of the even and of the odd samples along the paired axis, the pairs have E + i O, and the real
// array has E + root(k) O. E and O are Hermitian, so the value at the negated frequency tells them apart.
//
// The generator adds `locate(index, shift)`, which gives the `Place` of a thread, moved on by `shift` along the paired axis.

struct Place {
    in_output: u32,
    // Where the input has this frequency, and where it has its negative. A half spectrum may lack one of the two.
    in_input: u32,
    negated: u32,
    // The frequency along two of the axes. That along the paired axis is without the shift.
    along_halved: u32,
    along_paired: u32,
}

// k modulo period, for a k below twice the period.
fn wrapped(k: u32, period: u32) -> u32 {
    return select(k, k - period, k >= period);
}

// The root of unity for frequency k of the paired axis, with the transform's sign.
fn root(k: u32) -> vec2<f32> {
    let forward = c_mul(load_roots(k % FINE_ROOTS), load_roots(FINE_ROOTS + k / FINE_ROOTS));
    return vec2(forward.x, forward.y * bitcast<f32>(params.direction));
}

fn times_i(a: vec2<f32>) -> vec2<f32> {
    return vec2(-a.y, a.x);
}

fn scaled_input(offset: u32) -> vec2<f32> {
    return load_input(offset) * bitcast<f32>(params.scale);
}

// The whole spectrum at `place`, of which the input is the half.
fn whole_spectrum(place: Place) -> vec2<f32> {
    let twice = 2u * place.along_halved;
    if twice == 0u || twice == params.halved_len {
        // The input has both this frequency and its negative. Only what they agree on belongs to a real array.
        let own = scaled_input(place.in_input);
        if place.negated == place.in_input {
            return vec2(own.x, 0.0);
        }
        return 0.5 * own + 0.5 * c_conj(scaled_input(place.negated));
    }

    let is_kept = twice < params.halved_len;
    let value = scaled_input(select(place.negated, place.in_input, is_kept));
    return select(c_conj(value), value, is_kept);
}

fn untangle(index: u32) {
    let place = locate(index, 0u);
    let own = scaled_input(place.in_input);
    let partner = c_conj(scaled_input(place.negated));
    store_output(place.in_output, own + partner - times_i(c_mul(own - partner, root(place.along_paired))));
}

fn tangle(index: u32) {
    let place = locate(index, 0u);
    let low = whole_spectrum(place);
    let high = whole_spectrum(locate(index, params.pairs));
    store_output(place.in_output, low + high + times_i(c_mul(low - high, root(place.along_paired))));
}

fn mirror(index: u32) {
    let place = locate(index, 0u);
    store_output(place.in_output, whole_spectrum(place));
}
