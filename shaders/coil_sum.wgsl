// Adds up the partial images of a convolution, each of which has some of the coils. The generator adds `output_offset`.

fn visit(index: u32) {
    var sum = load_partial(index);
    for (var image = 1u; image < params.partial_images; image++) {
        sum += load_partial(image * params.count + index);
    }
    store_output(params.output_start + output_offset(index), sum);
}
