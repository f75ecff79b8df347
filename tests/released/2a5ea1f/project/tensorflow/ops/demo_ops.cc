REGISTER_OP("Chunk").Input("values: T").Attr("chunks: int >= 1").Attr("stride: int")
    .Output("pieces: count * T").Attr("count: int");
REGISTER_OP("Slide2D").Attr("steps: list(int) >= 2");
REGISTER_OP("Slide3D").Attr("steps: list(int) >= 3");
REGISTER_OP("Retired").Input("seed: int32").Deprecated(3, "Use Chunk");
