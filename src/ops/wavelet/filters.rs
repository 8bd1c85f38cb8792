//! The filters of Daubechies' wavelets. One with `n` *vanishing moments* has `2n` taps, and finds no detail in a polynomial of
//! a degree below `n`.

/// The most vanishing moments that there is a filter for.
pub(super) const MOST_MOMENTS: usize = 4;

/// Daubechies' low-pass filters, for 1 to 4 vanishing moments.
const LOW_PASS: [&[f64]; MOST_MOMENTS] = [
    &[std::f64::consts::FRAC_1_SQRT_2; 2],
    &[0.482_962_913_144_534, 0.836_516_303_737_808, 0.224_143_868_042_013, -0.129_409_522_551_260],
    &[
        0.332_670_552_950_083,
        0.806_891_509_311_093,
        0.459_877_502_118_492,
        -0.135_011_020_010_255,
        -0.085_441_273_882_027,
        0.035_226_291_885_710,
    ],
    &[
        0.230_377_813_308_897,
        0.714_846_570_552_916,
        0.630_880_767_929_859,
        -0.027_983_769_416_860,
        -0.187_034_811_719_093,
        0.030_841_381_835_561,
        0.032_883_011_666_885,
        -0.010_597_401_785_069,
    ],
];

/// The low-pass filter with that many vanishing `moments`, and then the high-pass one: its mirror image with
/// alternating signs.
pub(super) fn filters(moments: usize) -> [Vec<f64>; 2] {
    let low = LOW_PASS[moments - 1];
    let signs = [1.0, -1.0].into_iter().cycle();
    let high = low.iter().rev().zip(signs).map(|(tap, sign)| tap * sign).collect();
    [low.to_vec(), high]
}
