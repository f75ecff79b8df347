#include <ATen/ATen.h>

int64_t cells_per_tile(const Tensor& board, IntArrayRef tile) {
  int64_t area = 1;
  for (const auto side : tile) {
    area *= side;
  }
  return board.numel() / area;
}

int64_t cells_per_tile_checked(const Tensor& board, IntArrayRef tile) {
  int64_t area = 1;
  for (const auto side : tile) {
    TORCH_CHECK(side > 0, "a tile needs positive sides");
    area *= side;
  }
  return board.numel() / area;
}

float heads_of_runs(const Tensor& runs, const Tensor& samples) {
  const int64_t* lengths = runs.data_ptr<int64_t>();
  const float* values = samples.data_ptr<float>();
  float sum = 0;
  int64_t cursor = 0;
  for (int64_t run = 0; run < runs.numel(); ++run) {
    sum += values[cursor];
    cursor += lengths[run];
  }
  return sum;
}

float heads_of_runs_checked(const Tensor& runs, const Tensor& samples) {
  TORCH_CHECK(runs.sum().item<int64_t>() == samples.numel(), "the runs must cover the samples");
  const int64_t* lengths = runs.data_ptr<int64_t>();
  const float* values = samples.data_ptr<float>();
  float sum = 0;
  int64_t cursor = 0;
  for (int64_t run = 0; run < runs.numel(); ++run) {
    sum += values[cursor];
    cursor += lengths[run];
  }
  return sum;
}

void copy_page(const Tensor& book, int64_t page, void* into) {
  memcpy(into, book.data_ptr<float>() + page * 512, 2048);
}

TORCH_LIBRARY(totals, m) {
  m.def("cells_per_tile", cells_per_tile);
  m.def("cells_per_tile_checked", cells_per_tile_checked);
  m.def("heads_of_runs", heads_of_runs);
  m.def("heads_of_runs_checked", heads_of_runs_checked);
  m.def("copy_page", copy_page);
}
