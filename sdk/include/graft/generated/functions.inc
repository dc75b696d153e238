// Generated from sdk/operators.txt by sdk/tools/generate_operators.cpp. Do not edit.
inline Tensor empty(Ints size, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt, std::optional<Format> memory_format = std::nullopt) { static const Op op("aten::empty.memory_format"); return op.tensor({size, dtype, {}, device, {}, memory_format}); }
inline Tensor zeros(Ints size, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::zeros"); return op.tensor({size, dtype, {}, device}); }
inline Tensor ones(Ints size, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::ones"); return op.tensor({size, dtype, {}, device}); }
inline Tensor full(Ints size, Scalar fill_value, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::full"); return op.tensor({size, fill_value, dtype, {}, device}); }
inline Tensor arange(Scalar end, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::arange"); return op.tensor({end, dtype, {}, device}); }
inline Tensor arange(Scalar start, Scalar end, Scalar step = 1, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::arange.start_step"); return op.tensor({start, end, step, dtype, {}, device}); }
inline Tensor linspace(Scalar start, Scalar end, int64_t steps, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::linspace"); return op.tensor({start, end, steps, dtype, {}, device}); }
inline Tensor logspace(Scalar start, Scalar end, int64_t steps, double base = 10, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::logspace"); return op.tensor({start, end, steps, base, dtype, {}, device}); }
inline Tensor eye(int64_t n, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::eye"); return op.tensor({n, dtype, {}, device}); }
inline Tensor scalar_tensor(Scalar s, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::scalar_tensor"); return op.tensor({s, dtype, {}, device}); }
inline Tensor empty_like(const Tensor& self, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt, std::optional<Format> memory_format = std::nullopt) { static const Op op("aten::empty_like"); return op.tensor({self, dtype, {}, device, {}, memory_format}); }
inline Tensor zeros_like(const Tensor& self, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt, std::optional<Format> memory_format = std::nullopt) { static const Op op("aten::zeros_like"); return op.tensor({self, dtype, {}, device, {}, memory_format}); }
inline Tensor ones_like(const Tensor& self, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt, std::optional<Format> memory_format = std::nullopt) { static const Op op("aten::ones_like"); return op.tensor({self, dtype, {}, device, {}, memory_format}); }
inline Tensor full_like(const Tensor& self, Scalar fill_value, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt, std::optional<Format> memory_format = std::nullopt) { static const Op op("aten::full_like"); return op.tensor({self, fill_value, dtype, {}, device, {}, memory_format}); }
inline Tensor new_empty(const Tensor& self, Ints size, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::new_empty"); return op.tensor({self, size, dtype, {}, device}); }
inline Tensor new_zeros(const Tensor& self, Ints size, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::new_zeros"); return op.tensor({self, size, dtype, {}, device}); }
inline Tensor new_ones(const Tensor& self, Ints size, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::new_ones"); return op.tensor({self, size, dtype, {}, device}); }
inline Tensor new_full(const Tensor& self, Ints size, Scalar fill_value, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::new_full"); return op.tensor({self, size, fill_value, dtype, {}, device}); }
inline Tensor hann_window(int64_t window_length, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::hann_window"); return op.tensor({window_length, dtype, {}, device}); }
inline Tensor hamming_window(int64_t window_length, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::hamming_window"); return op.tensor({window_length, dtype, {}, device}); }
inline Tensor clone(const Tensor& self, std::optional<Format> memory_format = std::nullopt) { static const Op op("aten::clone"); return op.tensor({self, memory_format}); }
inline Tensor detach(const Tensor& self) { static const Op op("aten::detach"); return op.tensor({self}); }
inline Tensor contiguous(const Tensor& self, Format memory_format = Format::contiguous) { static const Op op("aten::contiguous"); return op.tensor({self, memory_format}); }
inline Tensor type_as(const Tensor& self, const Tensor& other) { static const Op op("aten::type_as"); return op.tensor({self, other}); }
inline Tensor rand(Ints size, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::rand"); return op.tensor({size, dtype, {}, device}); }
inline Tensor randn(Ints size, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) { static const Op op("aten::randn"); return op.tensor({size, dtype, {}, device}); }
inline Tensor randint(int64_t low, int64_t high, Ints size, std::optional<DType> dtype = DType::i64, std::optional<Device> device = std::nullopt) { static const Op op("aten::randint.low"); return op.tensor({low, high, size, dtype, {}, device}); }
inline Tensor randperm(int64_t n, std::optional<DType> dtype = DType::i64, std::optional<Device> device = std::nullopt) { static const Op op("aten::randperm"); return op.tensor({n, dtype, {}, device}); }
inline Tensor rand_like(const Tensor& self, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt, std::optional<Format> memory_format = std::nullopt) { static const Op op("aten::rand_like"); return op.tensor({self, dtype, {}, device, {}, memory_format}); }
inline Tensor randn_like(const Tensor& self, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt, std::optional<Format> memory_format = std::nullopt) { static const Op op("aten::randn_like"); return op.tensor({self, dtype, {}, device, {}, memory_format}); }
inline Tensor bernoulli(const Tensor& self) { static const Op op("aten::bernoulli"); return op.tensor({self}); }
inline Tensor multinomial(const Tensor& self, int64_t num_samples, bool replacement = false) { static const Op op("aten::multinomial"); return op.tensor({self, num_samples, replacement}); }
inline Tensor dropout(const Tensor& input, double p, bool train) { static const Op op("aten::dropout"); return op.tensor({input, p, train}); }
inline Tensor feature_dropout(const Tensor& input, double p, bool train) { static const Op op("aten::feature_dropout"); return op.tensor({input, p, train}); }
inline Tensor view(const Tensor& self, Ints size) { static const Op op("aten::view"); return op.tensor({self, size}); }
inline Tensor reshape(const Tensor& self, Ints shape) { static const Op op("aten::reshape"); return op.tensor({self, shape}); }
inline Tensor view_as(const Tensor& self, const Tensor& other) { static const Op op("aten::view_as"); return op.tensor({self, other}); }
inline Tensor reshape_as(const Tensor& self, const Tensor& other) { static const Op op("aten::reshape_as"); return op.tensor({self, other}); }
inline Tensor flatten(const Tensor& self, int64_t start_dim = 0, int64_t end_dim = -1) { static const Op op("aten::flatten.using_ints"); return op.tensor({self, start_dim, end_dim}); }
inline Tensor unflatten(const Tensor& self, int64_t dim, Ints sizes) { static const Op op("aten::unflatten.int"); return op.tensor({self, dim, sizes}); }
inline Tensor squeeze(const Tensor& self, int64_t dim) { static const Op op("aten::squeeze.dim"); return op.tensor({self, dim}); }
inline Tensor unsqueeze(const Tensor& self, int64_t dim) { static const Op op("aten::unsqueeze"); return op.tensor({self, dim}); }
inline Tensor permute(const Tensor& self, Ints dims) { static const Op op("aten::permute"); return op.tensor({self, dims}); }
inline Tensor transpose(const Tensor& self, int64_t dim0, int64_t dim1) { static const Op op("aten::transpose.int"); return op.tensor({self, dim0, dim1}); }
inline Tensor t(const Tensor& self) { static const Op op("aten::t"); return op.tensor({self}); }
inline Tensor movedim(const Tensor& self, int64_t source, int64_t destination) { static const Op op("aten::movedim.int"); return op.tensor({self, source, destination}); }
inline Tensor expand(const Tensor& self, Ints size, bool implicit = false) { static const Op op("aten::expand"); return op.tensor({self, size, implicit}); }
inline Tensor expand_as(const Tensor& self, const Tensor& other) { static const Op op("aten::expand_as"); return op.tensor({self, other}); }
inline Tensor broadcast_to(const Tensor& self, Ints size) { static const Op op("aten::broadcast_to"); return op.tensor({self, size}); }
inline std::vector<Tensor> broadcast_tensors(const Tensors& tensors) { static const Op op("aten::broadcast_tensors"); return op.list({tensors}); }
inline Tensor repeat(const Tensor& self, Ints repeats) { static const Op op("aten::repeat"); return op.tensor({self, repeats}); }
inline Tensor tile(const Tensor& self, Ints dims) { static const Op op("aten::tile"); return op.tensor({self, dims}); }
inline Tensor repeat_interleave(const Tensor& self, int64_t repeats, std::optional<int64_t> dim = std::nullopt, std::optional<int64_t> output_size = std::nullopt) { static const Op op("aten::repeat_interleave.self_int"); return op.tensor({self, repeats, dim, output_size}); }
inline Tensor cat(const Tensors& tensors, int64_t dim = 0) { static const Op op("aten::cat"); return op.tensor({tensors, dim}); }
inline Tensor stack(const Tensors& tensors, int64_t dim = 0) { static const Op op("aten::stack"); return op.tensor({tensors, dim}); }
inline std::vector<Tensor> chunk(const Tensor& self, int64_t chunks, int64_t dim = 0) { static const Op op("aten::chunk"); return op.list({self, chunks, dim}); }
inline std::vector<Tensor> split(const Tensor& self, int64_t split_size, int64_t dim = 0) { static const Op op("aten::split.Tensor"); return op.list({self, split_size, dim}); }
inline std::vector<Tensor> split_with_sizes(const Tensor& self, Ints split_sizes, int64_t dim = 0) { static const Op op("aten::split_with_sizes"); return op.list({self, split_sizes, dim}); }
inline std::vector<Tensor> unbind(const Tensor& self, int64_t dim = 0) { static const Op op("aten::unbind.int"); return op.list({self, dim}); }
inline Tensor narrow(const Tensor& self, int64_t dim, int64_t start, int64_t length) { static const Op op("aten::narrow"); return op.tensor({self, dim, start, length}); }
inline Tensor select(const Tensor& self, int64_t dim, int64_t index) { static const Op op("aten::select.int"); return op.tensor({self, dim, index}); }
inline Tensor slice(const Tensor& self, int64_t dim = 0, std::optional<int64_t> start = std::nullopt, std::optional<int64_t> end = std::nullopt, int64_t step = 1) { static const Op op("aten::slice.Tensor"); return op.tensor({self, dim, start, end, step}); }
inline Tensor flip(const Tensor& self, Ints dims) { static const Op op("aten::flip"); return op.tensor({self, dims}); }
inline Tensor roll(const Tensor& self, Ints shifts, Ints dims = {}) { static const Op op("aten::roll"); return op.tensor({self, shifts, dims}); }
inline Tensor rot90(const Tensor& self, int64_t k = 1, Ints dims = {0, 1}) { static const Op op("aten::rot90"); return op.tensor({self, k, dims}); }
inline Tensor unfold(const Tensor& self, int64_t dimension, int64_t size, int64_t step) { static const Op op("aten::unfold"); return op.tensor({self, dimension, size, step}); }
inline Tensor diagonal(const Tensor& self, int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1) { static const Op op("aten::diagonal"); return op.tensor({self, offset, dim1, dim2}); }
inline Tensor diag(const Tensor& self, int64_t diagonal = 0) { static const Op op("aten::diag"); return op.tensor({self, diagonal}); }
inline Tensor diag_embed(const Tensor& self, int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1) { static const Op op("aten::diag_embed"); return op.tensor({self, offset, dim1, dim2}); }
inline Tensor tril(const Tensor& self, int64_t diagonal = 0) { static const Op op("aten::tril"); return op.tensor({self, diagonal}); }
inline Tensor triu(const Tensor& self, int64_t diagonal = 0) { static const Op op("aten::triu"); return op.tensor({self, diagonal}); }
inline std::vector<Tensor> meshgrid(const Tensors& tensors, const char* indexing) { static const Op op("aten::meshgrid.indexing"); return op.list({tensors, indexing}); }
inline Tensor pad(const Tensor& self, Ints pad, const char* mode = "constant", std::optional<double> value = std::nullopt) { static const Op op("aten::pad"); return op.tensor({self, pad, mode, value}); }
inline Tensor pixel_shuffle(const Tensor& self, int64_t upscale_factor) { static const Op op("aten::pixel_shuffle"); return op.tensor({self, upscale_factor}); }
inline Tensor pixel_unshuffle(const Tensor& self, int64_t downscale_factor) { static const Op op("aten::pixel_unshuffle"); return op.tensor({self, downscale_factor}); }
inline Tensor im2col(const Tensor& self, Ints kernel_size, Ints dilation, Ints padding, Ints stride) { static const Op op("aten::im2col"); return op.tensor({self, kernel_size, dilation, padding, stride}); }
inline Tensor col2im(const Tensor& self, Ints output_size, Ints kernel_size, Ints dilation, Ints padding, Ints stride) { static const Op op("aten::col2im"); return op.tensor({self, output_size, kernel_size, dilation, padding, stride}); }
inline Tensor index(const Tensor& self, const Tensors& indices) { static const Op op("aten::index.Tensor"); return op.tensor({self, indices}); }
inline Tensor index_put(const Tensor& self, const Tensors& indices, const Tensor& values, bool accumulate = false) { static const Op op("aten::index_put"); return op.tensor({self, indices, values, accumulate}); }
inline Tensor index_select(const Tensor& self, int64_t dim, const Tensor& index) { static const Op op("aten::index_select"); return op.tensor({self, dim, index}); }
inline Tensor index_add(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source, Scalar alpha = 1) { static const Op op("aten::index_add"); return op.tensor({self, dim, index, source, alpha}); }
inline Tensor index_copy(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source) { static const Op op("aten::index_copy"); return op.tensor({self, dim, index, source}); }
inline Tensor index_fill(const Tensor& self, int64_t dim, const Tensor& index, Scalar value) { static const Op op("aten::index_fill.int_Scalar"); return op.tensor({self, dim, index, value}); }
inline Tensor gather(const Tensor& self, int64_t dim, const Tensor& index, bool sparse_grad = false) { static const Op op("aten::gather"); return op.tensor({self, dim, index, sparse_grad}); }
inline Tensor take_along_dim(const Tensor& self, const Tensor& indices, std::optional<int64_t> dim = std::nullopt) { static const Op op("aten::take_along_dim"); return op.tensor({self, indices, dim}); }
inline Tensor scatter(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src) { static const Op op("aten::scatter.src"); return op.tensor({self, dim, index, src}); }
inline Tensor scatter(const Tensor& self, int64_t dim, const Tensor& index, Scalar value) { static const Op op("aten::scatter.value"); return op.tensor({self, dim, index, value}); }
inline Tensor scatter_add(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src) { static const Op op("aten::scatter_add"); return op.tensor({self, dim, index, src}); }
inline Tensor scatter_reduce(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src, const char* reduce, bool include_self = true) { static const Op op("aten::scatter_reduce.two"); return op.tensor({self, dim, index, src, reduce, include_self}); }
inline Tensor masked_fill(const Tensor& self, const Tensor& mask, Scalar value) { static const Op op("aten::masked_fill.Scalar"); return op.tensor({self, mask, value}); }
inline Tensor masked_select(const Tensor& self, const Tensor& mask) { static const Op op("aten::masked_select"); return op.tensor({self, mask}); }
inline Tensor masked_scatter(const Tensor& self, const Tensor& mask, const Tensor& source) { static const Op op("aten::masked_scatter"); return op.tensor({self, mask, source}); }
inline Tensor where(const Tensor& condition, const Tensor& self, const Tensor& other) { static const Op op("aten::where.self"); return op.tensor({condition, self, other}); }
inline Tensor where(const Tensor& condition, const Tensor& self, Scalar other) { static const Op op("aten::where.ScalarOther"); return op.tensor({condition, self, other}); }
inline Tensor where(const Tensor& condition, Scalar self, const Tensor& other) { static const Op op("aten::where.ScalarSelf"); return op.tensor({condition, self, other}); }
inline Tensor nonzero(const Tensor& self) { static const Op op("aten::nonzero"); return op.tensor({self}); }
inline Tensor one_hot(const Tensor& self, int64_t num_classes = -1) { static const Op op("aten::one_hot"); return op.tensor({self, num_classes}); }
inline Tensor embedding(const Tensor& weight, const Tensor& indices, int64_t padding_idx = -1, bool scale_grad_by_freq = false, bool sparse = false) { static const Op op("aten::embedding"); return op.tensor({weight, indices, padding_idx, scale_grad_by_freq, sparse}); }
inline Tensor bincount(const Tensor& self, const Tensor& weights = {}, int64_t minlength = 0) { static const Op op("aten::bincount"); return op.tensor({self, weights, minlength}); }
inline Tensor bucketize(const Tensor& self, const Tensor& boundaries, bool out_int32 = false, bool right = false) { static const Op op("aten::bucketize.Tensor"); return op.tensor({self, boundaries, out_int32, right}); }
inline Tensor searchsorted(const Tensor& sorted_sequence, const Tensor& self, bool out_int32 = false, bool right = false, std::optional<const char*> side = std::nullopt, const Tensor& sorter = {}) { static const Op op("aten::searchsorted.Tensor"); return op.tensor({sorted_sequence, self, out_int32, right, side, sorter}); }
inline Tensor add(const Tensor& self, const Tensor& other, Scalar alpha = 1) { static const Op op("aten::add.Tensor"); return op.tensor({self, other, alpha}); }
inline Tensor add(const Tensor& self, Scalar other, Scalar alpha = 1) { static const Op op("aten::add.Scalar"); return op.tensor({self, other, alpha}); }
inline Tensor sub(const Tensor& self, const Tensor& other, Scalar alpha = 1) { static const Op op("aten::sub.Tensor"); return op.tensor({self, other, alpha}); }
inline Tensor sub(const Tensor& self, Scalar other, Scalar alpha = 1) { static const Op op("aten::sub.Scalar"); return op.tensor({self, other, alpha}); }
inline Tensor rsub(const Tensor& self, Scalar other, Scalar alpha = 1) { static const Op op("aten::rsub.Scalar"); return op.tensor({self, other, alpha}); }
inline Tensor mul(const Tensor& self, const Tensor& other) { static const Op op("aten::mul.Tensor"); return op.tensor({self, other}); }
inline Tensor mul(const Tensor& self, Scalar other) { static const Op op("aten::mul.Scalar"); return op.tensor({self, other}); }
inline Tensor div(const Tensor& self, const Tensor& other) { static const Op op("aten::div.Tensor"); return op.tensor({self, other}); }
inline Tensor div(const Tensor& self, Scalar other) { static const Op op("aten::div.Scalar"); return op.tensor({self, other}); }
inline Tensor floor_divide(const Tensor& self, const Tensor& other) { static const Op op("aten::floor_divide"); return op.tensor({self, other}); }
inline Tensor floor_divide(const Tensor& self, Scalar other) { static const Op op("aten::floor_divide.Scalar"); return op.tensor({self, other}); }
inline Tensor remainder(const Tensor& self, const Tensor& other) { static const Op op("aten::remainder.Tensor"); return op.tensor({self, other}); }
inline Tensor remainder(const Tensor& self, Scalar other) { static const Op op("aten::remainder.Scalar"); return op.tensor({self, other}); }
inline Tensor fmod(const Tensor& self, Scalar other) { static const Op op("aten::fmod.Scalar"); return op.tensor({self, other}); }
inline Tensor pow(const Tensor& self, const Tensor& exponent) { static const Op op("aten::pow.Tensor_Tensor"); return op.tensor({self, exponent}); }
inline Tensor pow(const Tensor& self, Scalar exponent) { static const Op op("aten::pow.Tensor_Scalar"); return op.tensor({self, exponent}); }
inline Tensor pow(Scalar self, const Tensor& exponent) { static const Op op("aten::pow.Scalar"); return op.tensor({self, exponent}); }
inline Tensor addcmul(const Tensor& self, const Tensor& tensor1, const Tensor& tensor2, Scalar value = 1) { static const Op op("aten::addcmul"); return op.tensor({self, tensor1, tensor2, value}); }
inline Tensor addcdiv(const Tensor& self, const Tensor& tensor1, const Tensor& tensor2, Scalar value = 1) { static const Op op("aten::addcdiv"); return op.tensor({self, tensor1, tensor2, value}); }
inline Tensor lerp(const Tensor& self, const Tensor& end, Scalar weight) { static const Op op("aten::lerp.Scalar"); return op.tensor({self, end, weight}); }
inline Tensor lerp(const Tensor& self, const Tensor& end, const Tensor& weight) { static const Op op("aten::lerp.Tensor"); return op.tensor({self, end, weight}); }
inline Tensor neg(const Tensor& self) { static const Op op("aten::neg"); return op.tensor({self}); }
inline Tensor abs(const Tensor& self) { static const Op op("aten::abs"); return op.tensor({self}); }
inline Tensor sign(const Tensor& self) { static const Op op("aten::sign"); return op.tensor({self}); }
inline Tensor reciprocal(const Tensor& self) { static const Op op("aten::reciprocal"); return op.tensor({self}); }
inline Tensor square(const Tensor& self) { static const Op op("aten::square"); return op.tensor({self}); }
inline Tensor sqrt(const Tensor& self) { static const Op op("aten::sqrt"); return op.tensor({self}); }
inline Tensor rsqrt(const Tensor& self) { static const Op op("aten::rsqrt"); return op.tensor({self}); }
inline Tensor exp(const Tensor& self) { static const Op op("aten::exp"); return op.tensor({self}); }
inline Tensor exp2(const Tensor& self) { static const Op op("aten::exp2"); return op.tensor({self}); }
inline Tensor expm1(const Tensor& self) { static const Op op("aten::expm1"); return op.tensor({self}); }
inline Tensor log(const Tensor& self) { static const Op op("aten::log"); return op.tensor({self}); }
inline Tensor log2(const Tensor& self) { static const Op op("aten::log2"); return op.tensor({self}); }
inline Tensor log10(const Tensor& self) { static const Op op("aten::log10"); return op.tensor({self}); }
inline Tensor log1p(const Tensor& self) { static const Op op("aten::log1p"); return op.tensor({self}); }
inline Tensor logaddexp(const Tensor& self, const Tensor& other) { static const Op op("aten::logaddexp"); return op.tensor({self, other}); }
inline Tensor logit(const Tensor& self, std::optional<double> eps = std::nullopt) { static const Op op("aten::logit"); return op.tensor({self, eps}); }
inline Tensor xlogy(const Tensor& self, const Tensor& other) { static const Op op("aten::xlogy.Tensor"); return op.tensor({self, other}); }
inline Tensor sin(const Tensor& self) { static const Op op("aten::sin"); return op.tensor({self}); }
inline Tensor cos(const Tensor& self) { static const Op op("aten::cos"); return op.tensor({self}); }
inline Tensor tan(const Tensor& self) { static const Op op("aten::tan"); return op.tensor({self}); }
inline Tensor asin(const Tensor& self) { static const Op op("aten::asin"); return op.tensor({self}); }
inline Tensor acos(const Tensor& self) { static const Op op("aten::acos"); return op.tensor({self}); }
inline Tensor atan(const Tensor& self) { static const Op op("aten::atan"); return op.tensor({self}); }
inline Tensor atan2(const Tensor& self, const Tensor& other) { static const Op op("aten::atan2"); return op.tensor({self, other}); }
inline Tensor sinh(const Tensor& self) { static const Op op("aten::sinh"); return op.tensor({self}); }
inline Tensor cosh(const Tensor& self) { static const Op op("aten::cosh"); return op.tensor({self}); }
inline Tensor asinh(const Tensor& self) { static const Op op("aten::asinh"); return op.tensor({self}); }
inline Tensor acosh(const Tensor& self) { static const Op op("aten::acosh"); return op.tensor({self}); }
inline Tensor atanh(const Tensor& self) { static const Op op("aten::atanh"); return op.tensor({self}); }
inline Tensor sinc(const Tensor& self) { static const Op op("aten::sinc"); return op.tensor({self}); }
inline Tensor erf(const Tensor& self) { static const Op op("aten::erf"); return op.tensor({self}); }
inline Tensor erfc(const Tensor& self) { static const Op op("aten::erfc"); return op.tensor({self}); }
inline Tensor erfinv(const Tensor& self) { static const Op op("aten::erfinv"); return op.tensor({self}); }
inline Tensor lgamma(const Tensor& self) { static const Op op("aten::lgamma"); return op.tensor({self}); }
inline Tensor digamma(const Tensor& self) { static const Op op("aten::digamma"); return op.tensor({self}); }
inline Tensor floor(const Tensor& self) { static const Op op("aten::floor"); return op.tensor({self}); }
inline Tensor ceil(const Tensor& self) { static const Op op("aten::ceil"); return op.tensor({self}); }
inline Tensor round(const Tensor& self) { static const Op op("aten::round"); return op.tensor({self}); }
inline Tensor trunc(const Tensor& self) { static const Op op("aten::trunc"); return op.tensor({self}); }
inline Tensor frac(const Tensor& self) { static const Op op("aten::frac"); return op.tensor({self}); }
inline Tensor clamp(const Tensor& self, std::optional<Scalar> min = std::nullopt, std::optional<Scalar> max = std::nullopt) { static const Op op("aten::clamp"); return op.tensor({self, min, max}); }
inline Tensor clamp_min(const Tensor& self, Scalar min) { static const Op op("aten::clamp_min"); return op.tensor({self, min}); }
inline Tensor clamp_max(const Tensor& self, Scalar max) { static const Op op("aten::clamp_max"); return op.tensor({self, max}); }
inline Tensor minimum(const Tensor& self, const Tensor& other) { static const Op op("aten::minimum"); return op.tensor({self, other}); }
inline Tensor maximum(const Tensor& self, const Tensor& other) { static const Op op("aten::maximum"); return op.tensor({self, other}); }
inline Tensor hypot(const Tensor& self, const Tensor& other) { static const Op op("aten::hypot"); return op.tensor({self, other}); }
inline Tensor nan_to_num(const Tensor& self, std::optional<double> nan = std::nullopt, std::optional<double> posinf = std::nullopt, std::optional<double> neginf = std::nullopt) { static const Op op("aten::nan_to_num"); return op.tensor({self, nan, posinf, neginf}); }
inline Tensor eq(const Tensor& self, const Tensor& other) { static const Op op("aten::eq.Tensor"); return op.tensor({self, other}); }
inline Tensor eq(const Tensor& self, Scalar other) { static const Op op("aten::eq.Scalar"); return op.tensor({self, other}); }
inline Tensor ne(const Tensor& self, const Tensor& other) { static const Op op("aten::ne.Tensor"); return op.tensor({self, other}); }
inline Tensor ne(const Tensor& self, Scalar other) { static const Op op("aten::ne.Scalar"); return op.tensor({self, other}); }
inline Tensor lt(const Tensor& self, const Tensor& other) { static const Op op("aten::lt.Tensor"); return op.tensor({self, other}); }
inline Tensor lt(const Tensor& self, Scalar other) { static const Op op("aten::lt.Scalar"); return op.tensor({self, other}); }
inline Tensor le(const Tensor& self, const Tensor& other) { static const Op op("aten::le.Tensor"); return op.tensor({self, other}); }
inline Tensor le(const Tensor& self, Scalar other) { static const Op op("aten::le.Scalar"); return op.tensor({self, other}); }
inline Tensor gt(const Tensor& self, const Tensor& other) { static const Op op("aten::gt.Tensor"); return op.tensor({self, other}); }
inline Tensor gt(const Tensor& self, Scalar other) { static const Op op("aten::gt.Scalar"); return op.tensor({self, other}); }
inline Tensor ge(const Tensor& self, const Tensor& other) { static const Op op("aten::ge.Tensor"); return op.tensor({self, other}); }
inline Tensor ge(const Tensor& self, Scalar other) { static const Op op("aten::ge.Scalar"); return op.tensor({self, other}); }
inline Tensor isnan(const Tensor& self) { static const Op op("aten::isnan"); return op.tensor({self}); }
inline Tensor isinf(const Tensor& self) { static const Op op("aten::isinf"); return op.tensor({self}); }
inline Tensor isfinite(const Tensor& self) { static const Op op("aten::isfinite"); return op.tensor({self}); }
inline Tensor isclose(const Tensor& self, const Tensor& other, double rtol = 1e-05, double atol = 1e-08, bool equal_nan = false) { static const Op op("aten::isclose"); return op.tensor({self, other, rtol, atol, equal_nan}); }
inline bool allclose(const Tensor& self, const Tensor& other, double rtol = 1e-05, double atol = 1e-08, bool equal_nan = false) { static const Op op("aten::allclose"); return op.number({self, other, rtol, atol, equal_nan}).as.integer != 0; }
inline bool equal(const Tensor& self, const Tensor& other) { static const Op op("aten::equal"); return op.number({self, other}).as.integer != 0; }
inline Tensor logical_and(const Tensor& self, const Tensor& other) { static const Op op("aten::logical_and"); return op.tensor({self, other}); }
inline Tensor logical_or(const Tensor& self, const Tensor& other) { static const Op op("aten::logical_or"); return op.tensor({self, other}); }
inline Tensor logical_xor(const Tensor& self, const Tensor& other) { static const Op op("aten::logical_xor"); return op.tensor({self, other}); }
inline Tensor logical_not(const Tensor& self) { static const Op op("aten::logical_not"); return op.tensor({self}); }
inline Tensor bitwise_and(const Tensor& self, const Tensor& other) { static const Op op("aten::bitwise_and.Tensor"); return op.tensor({self, other}); }
inline Tensor bitwise_and(const Tensor& self, Scalar other) { static const Op op("aten::bitwise_and.Scalar"); return op.tensor({self, other}); }
inline Tensor bitwise_or(const Tensor& self, const Tensor& other) { static const Op op("aten::bitwise_or.Tensor"); return op.tensor({self, other}); }
inline Tensor bitwise_xor(const Tensor& self, const Tensor& other) { static const Op op("aten::bitwise_xor.Tensor"); return op.tensor({self, other}); }
inline Tensor bitwise_not(const Tensor& self) { static const Op op("aten::bitwise_not"); return op.tensor({self}); }
inline Tensor bitwise_left_shift(const Tensor& self, const Tensor& other) { static const Op op("aten::bitwise_left_shift.Tensor"); return op.tensor({self, other}); }
inline Tensor bitwise_right_shift(const Tensor& self, const Tensor& other) { static const Op op("aten::bitwise_right_shift.Tensor"); return op.tensor({self, other}); }
inline Tensor sum(const Tensor& self, std::optional<DType> dtype = std::nullopt) { static const Op op("aten::sum"); return op.tensor({self, dtype}); }
inline Tensor sum(const Tensor& self, Ints dim, bool keepdim = false, std::optional<DType> dtype = std::nullopt) { static const Op op("aten::sum.dim_IntList"); return op.tensor({self, dim, keepdim, dtype}); }
inline Tensor mean(const Tensor& self, std::optional<DType> dtype = std::nullopt) { static const Op op("aten::mean"); return op.tensor({self, dtype}); }
inline Tensor mean(const Tensor& self, Ints dim, bool keepdim = false, std::optional<DType> dtype = std::nullopt) { static const Op op("aten::mean.dim"); return op.tensor({self, dim, keepdim, dtype}); }
inline Tensor prod(const Tensor& self, std::optional<DType> dtype = std::nullopt) { static const Op op("aten::prod"); return op.tensor({self, dtype}); }
inline Tensor prod(const Tensor& self, int64_t dim, bool keepdim = false, std::optional<DType> dtype = std::nullopt) { static const Op op("aten::prod.dim_int"); return op.tensor({self, dim, keepdim, dtype}); }
inline Tensor var(const Tensor& self, Ints dim = std::nullopt, std::optional<Scalar> correction = std::nullopt, bool keepdim = false) { static const Op op("aten::var.correction"); return op.tensor({self, dim, correction, keepdim}); }
inline Tensor std(const Tensor& self, Ints dim = std::nullopt, std::optional<Scalar> correction = std::nullopt, bool keepdim = false) { static const Op op("aten::std.correction"); return op.tensor({self, dim, correction, keepdim}); }
inline std::array<Tensor, 2> var_mean(const Tensor& self, Ints dim = std::nullopt, std::optional<Scalar> correction = std::nullopt, bool keepdim = false) { static const Op op("aten::var_mean.correction"); return op.tensors<2>({self, dim, correction, keepdim}); }
inline Tensor amax(const Tensor& self, Ints dim = {}, bool keepdim = false) { static const Op op("aten::amax"); return op.tensor({self, dim, keepdim}); }
inline Tensor amin(const Tensor& self, Ints dim = {}, bool keepdim = false) { static const Op op("aten::amin"); return op.tensor({self, dim, keepdim}); }
inline Tensor max(const Tensor& self) { static const Op op("aten::max"); return op.tensor({self}); }
inline std::array<Tensor, 2> max(const Tensor& self, int64_t dim, bool keepdim = false) { static const Op op("aten::max.dim"); return op.tensors<2>({self, dim, keepdim}); }
inline Tensor min(const Tensor& self) { static const Op op("aten::min"); return op.tensor({self}); }
inline std::array<Tensor, 2> min(const Tensor& self, int64_t dim, bool keepdim = false) { static const Op op("aten::min.dim"); return op.tensors<2>({self, dim, keepdim}); }
inline Tensor argmax(const Tensor& self, std::optional<int64_t> dim = std::nullopt, bool keepdim = false) { static const Op op("aten::argmax"); return op.tensor({self, dim, keepdim}); }
inline Tensor argmin(const Tensor& self, std::optional<int64_t> dim = std::nullopt, bool keepdim = false) { static const Op op("aten::argmin"); return op.tensor({self, dim, keepdim}); }
inline Tensor all(const Tensor& self) { static const Op op("aten::all"); return op.tensor({self}); }
inline Tensor all(const Tensor& self, int64_t dim, bool keepdim = false) { static const Op op("aten::all.dim"); return op.tensor({self, dim, keepdim}); }
inline Tensor any(const Tensor& self) { static const Op op("aten::any"); return op.tensor({self}); }
inline Tensor any(const Tensor& self, int64_t dim, bool keepdim = false) { static const Op op("aten::any.dim"); return op.tensor({self, dim, keepdim}); }
inline Tensor logsumexp(const Tensor& self, Ints dim, bool keepdim = false) { static const Op op("aten::logsumexp"); return op.tensor({self, dim, keepdim}); }
inline Tensor cumsum(const Tensor& self, int64_t dim, std::optional<DType> dtype = std::nullopt) { static const Op op("aten::cumsum"); return op.tensor({self, dim, dtype}); }
inline Tensor cumprod(const Tensor& self, int64_t dim, std::optional<DType> dtype = std::nullopt) { static const Op op("aten::cumprod"); return op.tensor({self, dim, dtype}); }
inline Tensor diff(const Tensor& self, int64_t n = 1, int64_t dim = -1, const Tensor& prepend = {}, const Tensor& append = {}) { static const Op op("aten::diff"); return op.tensor({self, n, dim, prepend, append}); }
inline Tensor median(const Tensor& self) { static const Op op("aten::median"); return op.tensor({self}); }
inline std::array<Tensor, 2> median(const Tensor& self, int64_t dim, bool keepdim = false) { static const Op op("aten::median.dim"); return op.tensors<2>({self, dim, keepdim}); }
inline Tensor count_nonzero(const Tensor& self, std::optional<int64_t> dim = std::nullopt) { static const Op op("aten::count_nonzero"); return op.tensor({self, dim}); }
inline std::array<Tensor, 2> sort(const Tensor& self, int64_t dim = -1, bool descending = false) { static const Op op("aten::sort"); return op.tensors<2>({self, dim, descending}); }
inline Tensor argsort(const Tensor& self, int64_t dim = -1, bool descending = false) { static const Op op("aten::argsort"); return op.tensor({self, dim, descending}); }
inline std::array<Tensor, 2> topk(const Tensor& self, int64_t k, int64_t dim = -1, bool largest = true, bool sorted = true) { static const Op op("aten::topk"); return op.tensors<2>({self, k, dim, largest, sorted}); }
inline Tensor matmul(const Tensor& self, const Tensor& other) { static const Op op("aten::matmul"); return op.tensor({self, other}); }
inline Tensor mm(const Tensor& self, const Tensor& mat2) { static const Op op("aten::mm"); return op.tensor({self, mat2}); }
inline Tensor bmm(const Tensor& self, const Tensor& mat2) { static const Op op("aten::bmm"); return op.tensor({self, mat2}); }
inline Tensor mv(const Tensor& self, const Tensor& vec) { static const Op op("aten::mv"); return op.tensor({self, vec}); }
inline Tensor dot(const Tensor& self, const Tensor& tensor) { static const Op op("aten::dot"); return op.tensor({self, tensor}); }
inline Tensor outer(const Tensor& self, const Tensor& vec2) { static const Op op("aten::outer"); return op.tensor({self, vec2}); }
inline Tensor addmm(const Tensor& self, const Tensor& mat1, const Tensor& mat2, Scalar beta = 1, Scalar alpha = 1) { static const Op op("aten::addmm"); return op.tensor({self, mat1, mat2, beta, alpha}); }
inline Tensor baddbmm(const Tensor& self, const Tensor& batch1, const Tensor& batch2, Scalar beta = 1, Scalar alpha = 1) { static const Op op("aten::baddbmm"); return op.tensor({self, batch1, batch2, beta, alpha}); }
inline Tensor einsum(const char* equation, const Tensors& tensors, Ints path = std::nullopt) { static const Op op("aten::einsum"); return op.tensor({equation, tensors, path}); }
inline Tensor tensordot(const Tensor& self, const Tensor& other, Ints dims_self, Ints dims_other) { static const Op op("aten::tensordot"); return op.tensor({self, other, dims_self, dims_other}); }
inline Tensor kron(const Tensor& self, const Tensor& other) { static const Op op("aten::kron"); return op.tensor({self, other}); }
inline Tensor trace(const Tensor& self) { static const Op op("aten::trace"); return op.tensor({self}); }
inline Tensor cdist(const Tensor& x1, const Tensor& x2, double p = 2, std::optional<int64_t> compute_mode = std::nullopt) { static const Op op("aten::cdist"); return op.tensor({x1, x2, p, compute_mode}); }
inline Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, int64_t dim = 1, double eps = 1e-08) { static const Op op("aten::cosine_similarity"); return op.tensor({x1, x2, dim, eps}); }
inline Tensor linalg_vector_norm(const Tensor& self, Scalar ord = 2, Ints dim = std::nullopt, bool keepdim = false, std::optional<DType> dtype = std::nullopt) { static const Op op("aten::linalg_vector_norm"); return op.tensor({self, ord, dim, keepdim, dtype}); }
inline Tensor linalg_matrix_norm(const Tensor& self, Scalar ord, Ints dim = {-2, -1}, bool keepdim = false, std::optional<DType> dtype = std::nullopt) { static const Op op("aten::linalg_matrix_norm"); return op.tensor({self, ord, dim, keepdim, dtype}); }
inline Tensor linalg_inv(const Tensor& A) { static const Op op("aten::linalg_inv"); return op.tensor({A}); }
inline Tensor linalg_solve(const Tensor& A, const Tensor& B, bool left = true) { static const Op op("aten::linalg_solve"); return op.tensor({A, B, left}); }
inline Tensor linalg_solve_triangular(const Tensor& self, const Tensor& B, bool upper, bool left = true, bool unitriangular = false) { static const Op op("aten::linalg_solve_triangular"); return op.tensor({self, B, upper, left, unitriangular}); }
inline Tensor linalg_cholesky(const Tensor& self, bool upper = false) { static const Op op("aten::linalg_cholesky"); return op.tensor({self, upper}); }
inline std::array<Tensor, 2> linalg_eigh(const Tensor& self, const char* UPLO = "L") { static const Op op("aten::linalg_eigh"); return op.tensors<2>({self, UPLO}); }
inline std::array<Tensor, 2> linalg_eig(const Tensor& self) { static const Op op("aten::linalg_eig"); return op.tensors<2>({self}); }
inline std::array<Tensor, 3> linalg_svd(const Tensor& A, bool full_matrices = true, std::optional<const char*> driver = std::nullopt) { static const Op op("aten::linalg_svd"); return op.tensors<3>({A, full_matrices, driver}); }
inline std::array<Tensor, 2> linalg_qr(const Tensor& A, const char* mode = "reduced") { static const Op op("aten::linalg_qr"); return op.tensors<2>({A, mode}); }
inline Tensor linalg_det(const Tensor& A) { static const Op op("aten::linalg_det"); return op.tensor({A}); }
inline std::array<Tensor, 2> linalg_slogdet(const Tensor& A) { static const Op op("aten::linalg_slogdet"); return op.tensors<2>({A}); }
inline Tensor linalg_matrix_power(const Tensor& self, int64_t n) { static const Op op("aten::linalg_matrix_power"); return op.tensor({self, n}); }
inline Tensor linalg_matrix_exp(const Tensor& self) { static const Op op("aten::linalg_matrix_exp"); return op.tensor({self}); }
inline Tensor linalg_cross(const Tensor& self, const Tensor& other, int64_t dim = -1) { static const Op op("aten::linalg_cross"); return op.tensor({self, other, dim}); }
inline Tensor complex(const Tensor& real, const Tensor& imag) { static const Op op("aten::complex"); return op.tensor({real, imag}); }
inline Tensor polar(const Tensor& abs, const Tensor& angle) { static const Op op("aten::polar"); return op.tensor({abs, angle}); }
inline Tensor real(const Tensor& self) { static const Op op("aten::real"); return op.tensor({self}); }
inline Tensor imag(const Tensor& self) { static const Op op("aten::imag"); return op.tensor({self}); }
inline Tensor angle(const Tensor& self) { static const Op op("aten::angle"); return op.tensor({self}); }
inline Tensor conj(const Tensor& self) { static const Op op("aten::conj"); return op.tensor({self}); }
inline Tensor conj_physical(const Tensor& self) { static const Op op("aten::conj_physical"); return op.tensor({self}); }
inline Tensor resolve_conj(const Tensor& self) { static const Op op("aten::resolve_conj"); return op.tensor({self}); }
inline Tensor view_as_real(const Tensor& self) { static const Op op("aten::view_as_real"); return op.tensor({self}); }
inline Tensor view_as_complex(const Tensor& self) { static const Op op("aten::view_as_complex"); return op.tensor({self}); }
inline Tensor fft_fft(const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<const char*> norm = std::nullopt) { static const Op op("aten::fft_fft"); return op.tensor({self, n, dim, norm}); }
inline Tensor fft_ifft(const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<const char*> norm = std::nullopt) { static const Op op("aten::fft_ifft"); return op.tensor({self, n, dim, norm}); }
inline Tensor fft_rfft(const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<const char*> norm = std::nullopt) { static const Op op("aten::fft_rfft"); return op.tensor({self, n, dim, norm}); }
inline Tensor fft_irfft(const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<const char*> norm = std::nullopt) { static const Op op("aten::fft_irfft"); return op.tensor({self, n, dim, norm}); }
inline Tensor fft_fft2(const Tensor& self, Ints s = std::nullopt, Ints dim = {-2, -1}, std::optional<const char*> norm = std::nullopt) { static const Op op("aten::fft_fft2"); return op.tensor({self, s, dim, norm}); }
inline Tensor fft_ifft2(const Tensor& self, Ints s = std::nullopt, Ints dim = {-2, -1}, std::optional<const char*> norm = std::nullopt) { static const Op op("aten::fft_ifft2"); return op.tensor({self, s, dim, norm}); }
inline Tensor fft_rfft2(const Tensor& self, Ints s = std::nullopt, Ints dim = {-2, -1}, std::optional<const char*> norm = std::nullopt) { static const Op op("aten::fft_rfft2"); return op.tensor({self, s, dim, norm}); }
inline Tensor fft_irfft2(const Tensor& self, Ints s = std::nullopt, Ints dim = {-2, -1}, std::optional<const char*> norm = std::nullopt) { static const Op op("aten::fft_irfft2"); return op.tensor({self, s, dim, norm}); }
inline Tensor fft_fftshift(const Tensor& self, Ints dim = std::nullopt) { static const Op op("aten::fft_fftshift"); return op.tensor({self, dim}); }
inline Tensor stft(const Tensor& self, int64_t n_fft, std::optional<int64_t> hop_length = std::nullopt, std::optional<int64_t> win_length = std::nullopt, const Tensor& window = {}, bool center = true, const char* pad_mode = "reflect", bool normalized = false, std::optional<bool> onesided = std::nullopt, std::optional<bool> return_complex = std::nullopt, std::optional<bool> align_to_window = std::nullopt) { static const Op op("aten::stft.center"); return op.tensor({self, n_fft, hop_length, win_length, window, center, pad_mode, normalized, onesided, return_complex, align_to_window}); }
inline Tensor istft(const Tensor& self, int64_t n_fft, std::optional<int64_t> hop_length = std::nullopt, std::optional<int64_t> win_length = std::nullopt, const Tensor& window = {}, bool center = true, bool normalized = false, std::optional<bool> onesided = std::nullopt, std::optional<int64_t> length = std::nullopt, bool return_complex = false) { static const Op op("aten::istft"); return op.tensor({self, n_fft, hop_length, win_length, window, center, normalized, onesided, length, return_complex}); }
inline Tensor relu(const Tensor& self) { static const Op op("aten::relu"); return op.tensor({self}); }
inline Tensor relu6(const Tensor& self) { static const Op op("aten::relu6"); return op.tensor({self}); }
inline Tensor leaky_relu(const Tensor& self, Scalar negative_slope = 0.01) { static const Op op("aten::leaky_relu"); return op.tensor({self, negative_slope}); }
inline Tensor prelu(const Tensor& self, const Tensor& weight) { static const Op op("aten::prelu"); return op.tensor({self, weight}); }
inline Tensor elu(const Tensor& self, Scalar alpha = 1, Scalar scale = 1, Scalar input_scale = 1) { static const Op op("aten::elu"); return op.tensor({self, alpha, scale, input_scale}); }
inline Tensor selu(const Tensor& self) { static const Op op("aten::selu"); return op.tensor({self}); }
inline Tensor gelu(const Tensor& self, const char* approximate = "none") { static const Op op("aten::gelu"); return op.tensor({self, approximate}); }
inline Tensor silu(const Tensor& self) { static const Op op("aten::silu"); return op.tensor({self}); }
inline Tensor mish(const Tensor& self) { static const Op op("aten::mish"); return op.tensor({self}); }
inline Tensor glu(const Tensor& self, int64_t dim = -1) { static const Op op("aten::glu"); return op.tensor({self, dim}); }
inline Tensor sigmoid(const Tensor& self) { static const Op op("aten::sigmoid"); return op.tensor({self}); }
inline Tensor log_sigmoid(const Tensor& self) { static const Op op("aten::log_sigmoid"); return op.tensor({self}); }
inline Tensor tanh(const Tensor& self) { static const Op op("aten::tanh"); return op.tensor({self}); }
inline Tensor hardtanh(const Tensor& self, Scalar min_val = -1, Scalar max_val = 1) { static const Op op("aten::hardtanh"); return op.tensor({self, min_val, max_val}); }
inline Tensor hardsigmoid(const Tensor& self) { static const Op op("aten::hardsigmoid"); return op.tensor({self}); }
inline Tensor hardswish(const Tensor& self) { static const Op op("aten::hardswish"); return op.tensor({self}); }
inline Tensor softplus(const Tensor& self, Scalar beta = 1, Scalar threshold = 20) { static const Op op("aten::softplus"); return op.tensor({self, beta, threshold}); }
inline Tensor softmax(const Tensor& self, int64_t dim, std::optional<DType> dtype = std::nullopt) { static const Op op("aten::softmax.int"); return op.tensor({self, dim, dtype}); }
inline Tensor log_softmax(const Tensor& self, int64_t dim, std::optional<DType> dtype = std::nullopt) { static const Op op("aten::log_softmax.int"); return op.tensor({self, dim, dtype}); }
inline Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {}) { static const Op op("aten::linear"); return op.tensor({input, weight, bias}); }
inline Tensor bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight, const Tensor& bias = {}) { static const Op op("aten::bilinear"); return op.tensor({input1, input2, weight, bias}); }
inline Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, Ints stride = {1}, Ints padding = {0}, Ints dilation = {1}, int64_t groups = 1) { static const Op op("aten::conv1d"); return op.tensor({input, weight, bias, stride, padding, dilation, groups}); }
inline Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, Ints stride = {1, 1}, Ints padding = {0, 0}, Ints dilation = {1, 1}, int64_t groups = 1) { static const Op op("aten::conv2d"); return op.tensor({input, weight, bias, stride, padding, dilation, groups}); }
inline Tensor conv3d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, Ints stride = {1, 1, 1}, Ints padding = {0, 0, 0}, Ints dilation = {1, 1, 1}, int64_t groups = 1) { static const Op op("aten::conv3d"); return op.tensor({input, weight, bias, stride, padding, dilation, groups}); }
inline Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, Ints stride = {1}, Ints padding = {0}, Ints output_padding = {0}, int64_t groups = 1, Ints dilation = {1}) { static const Op op("aten::conv_transpose1d"); return op.tensor({input, weight, bias, stride, padding, output_padding, groups, dilation}); }
inline Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, Ints stride = {1, 1}, Ints padding = {0, 0}, Ints output_padding = {0, 0}, int64_t groups = 1, Ints dilation = {1, 1}) { static const Op op("aten::conv_transpose2d.input"); return op.tensor({input, weight, bias, stride, padding, output_padding, groups, dilation}); }
inline Tensor conv_transpose3d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, Ints stride = {1, 1, 1}, Ints padding = {0, 0, 0}, Ints output_padding = {0, 0, 0}, int64_t groups = 1, Ints dilation = {1, 1, 1}) { static const Op op("aten::conv_transpose3d.input"); return op.tensor({input, weight, bias, stride, padding, output_padding, groups, dilation}); }
inline Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& running_mean, const Tensor& running_var, bool training, double momentum, double eps, bool cudnn_enabled) { static const Op op("aten::batch_norm"); return op.tensor({input, weight, bias, running_mean, running_var, training, momentum, eps, cudnn_enabled}); }
inline Tensor group_norm(const Tensor& input, int64_t num_groups, const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-05, bool cudnn_enabled = true) { static const Op op("aten::group_norm"); return op.tensor({input, num_groups, weight, bias, eps, cudnn_enabled}); }
inline Tensor layer_norm(const Tensor& input, Ints normalized_shape, const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-05, bool cudnn_enable = true) { static const Op op("aten::layer_norm"); return op.tensor({input, normalized_shape, weight, bias, eps, cudnn_enable}); }
inline Tensor instance_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& running_mean, const Tensor& running_var, bool use_input_stats, double momentum, double eps, bool cudnn_enabled) { static const Op op("aten::instance_norm"); return op.tensor({input, weight, bias, running_mean, running_var, use_input_stats, momentum, eps, cudnn_enabled}); }
inline Tensor rms_norm(const Tensor& input, Ints normalized_shape, const Tensor& weight = {}, std::optional<double> eps = std::nullopt) { static const Op op("aten::rms_norm"); return op.tensor({input, normalized_shape, weight, eps}); }
inline Tensor _weight_norm(const Tensor& v, const Tensor& g, int64_t dim = 0) { static const Op op("aten::_weight_norm"); return op.tensor({v, g, dim}); }
inline Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& attn_mask = {}, double dropout_p = 0, bool is_causal = false, std::optional<double> scale = std::nullopt, bool enable_gqa = false) { static const Op op("aten::scaled_dot_product_attention"); return op.tensor({query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa}); }
inline std::array<Tensor, 2> lstm_cell(const Tensor& input, const Tensors& hx, const Tensor& w_ih, const Tensor& w_hh, const Tensor& b_ih = {}, const Tensor& b_hh = {}) { static const Op op("aten::lstm_cell"); return op.tensors<2>({input, hx, w_ih, w_hh, b_ih, b_hh}); }
inline Tensor gru_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih, const Tensor& w_hh, const Tensor& b_ih = {}, const Tensor& b_hh = {}) { static const Op op("aten::gru_cell"); return op.tensor({input, hx, w_ih, w_hh, b_ih, b_hh}); }
inline Tensor max_pool1d(const Tensor& self, Ints kernel_size, Ints stride = {}, Ints padding = {0}, Ints dilation = {1}, bool ceil_mode = false) { static const Op op("aten::max_pool1d"); return op.tensor({self, kernel_size, stride, padding, dilation, ceil_mode}); }
inline Tensor max_pool2d(const Tensor& self, Ints kernel_size, Ints stride = {}, Ints padding = {0, 0}, Ints dilation = {1, 1}, bool ceil_mode = false) { static const Op op("aten::max_pool2d"); return op.tensor({self, kernel_size, stride, padding, dilation, ceil_mode}); }
inline Tensor max_pool3d(const Tensor& self, Ints kernel_size, Ints stride = {}, Ints padding = {0, 0, 0}, Ints dilation = {1, 1, 1}, bool ceil_mode = false) { static const Op op("aten::max_pool3d"); return op.tensor({self, kernel_size, stride, padding, dilation, ceil_mode}); }
inline Tensor avg_pool1d(const Tensor& self, Ints kernel_size, Ints stride = {}, Ints padding = {0}, bool ceil_mode = false, bool count_include_pad = true) { static const Op op("aten::avg_pool1d"); return op.tensor({self, kernel_size, stride, padding, ceil_mode, count_include_pad}); }
inline Tensor avg_pool2d(const Tensor& self, Ints kernel_size, Ints stride = {}, Ints padding = {0, 0}, bool ceil_mode = false, bool count_include_pad = true, std::optional<int64_t> divisor_override = std::nullopt) { static const Op op("aten::avg_pool2d"); return op.tensor({self, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override}); }
inline Tensor avg_pool3d(const Tensor& self, Ints kernel_size, Ints stride = {}, Ints padding = {0, 0, 0}, bool ceil_mode = false, bool count_include_pad = true, std::optional<int64_t> divisor_override = std::nullopt) { static const Op op("aten::avg_pool3d"); return op.tensor({self, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override}); }
inline Tensor adaptive_avg_pool1d(const Tensor& self, Ints output_size) { static const Op op("aten::adaptive_avg_pool1d"); return op.tensor({self, output_size}); }
inline Tensor adaptive_avg_pool2d(const Tensor& self, Ints output_size) { static const Op op("aten::adaptive_avg_pool2d"); return op.tensor({self, output_size}); }
inline std::array<Tensor, 2> adaptive_max_pool2d(const Tensor& self, Ints output_size) { static const Op op("aten::adaptive_max_pool2d"); return op.tensors<2>({self, output_size}); }
inline Tensor upsample_nearest1d(const Tensor& input, Ints output_size, Floats scale_factors) { static const Op op("aten::upsample_nearest1d.vec"); return op.tensor({input, output_size, scale_factors}); }
inline Tensor upsample_nearest2d(const Tensor& input, Ints output_size, Floats scale_factors) { static const Op op("aten::upsample_nearest2d.vec"); return op.tensor({input, output_size, scale_factors}); }
inline Tensor upsample_linear1d(const Tensor& input, Ints output_size, bool align_corners, Floats scale_factors) { static const Op op("aten::upsample_linear1d.vec"); return op.tensor({input, output_size, align_corners, scale_factors}); }
inline Tensor upsample_bilinear2d(const Tensor& input, Ints output_size, bool align_corners, Floats scale_factors) { static const Op op("aten::upsample_bilinear2d.vec"); return op.tensor({input, output_size, align_corners, scale_factors}); }
inline Tensor upsample_bicubic2d(const Tensor& input, Ints output_size, bool align_corners, Floats scale_factors) { static const Op op("aten::upsample_bicubic2d.vec"); return op.tensor({input, output_size, align_corners, scale_factors}); }
inline Tensor _upsample_bilinear2d_aa(const Tensor& input, Ints output_size, bool align_corners, Floats scale_factors) { static const Op op("aten::_upsample_bilinear2d_aa.vec"); return op.tensor({input, output_size, align_corners, scale_factors}); }
inline Tensor _upsample_bicubic2d_aa(const Tensor& input, Ints output_size, bool align_corners, Floats scale_factors) { static const Op op("aten::_upsample_bicubic2d_aa.vec"); return op.tensor({input, output_size, align_corners, scale_factors}); }
inline Tensor grid_sampler(const Tensor& input, const Tensor& grid, int64_t interpolation_mode, int64_t padding_mode, bool align_corners) { static const Op op("aten::grid_sampler"); return op.tensor({input, grid, interpolation_mode, padding_mode, align_corners}); }
inline Tensor affine_grid_generator(const Tensor& theta, Ints size, bool align_corners) { static const Op op("aten::affine_grid_generator"); return op.tensor({theta, size, align_corners}); }
inline Tensor mse_loss(const Tensor& self, const Tensor& target, int64_t reduction = 1) { static const Op op("aten::mse_loss"); return op.tensor({self, target, reduction}); }
inline Tensor l1_loss(const Tensor& self, const Tensor& target, int64_t reduction = 1) { static const Op op("aten::l1_loss"); return op.tensor({self, target, reduction}); }
inline Tensor smooth_l1_loss(const Tensor& self, const Tensor& target, int64_t reduction = 1, double beta = 1) { static const Op op("aten::smooth_l1_loss"); return op.tensor({self, target, reduction, beta}); }
inline Tensor huber_loss(const Tensor& self, const Tensor& target, int64_t reduction = 1, double delta = 1) { static const Op op("aten::huber_loss"); return op.tensor({self, target, reduction, delta}); }
inline Tensor binary_cross_entropy(const Tensor& self, const Tensor& target, const Tensor& weight = {}, int64_t reduction = 1) { static const Op op("aten::binary_cross_entropy"); return op.tensor({self, target, weight, reduction}); }
inline Tensor binary_cross_entropy_with_logits(const Tensor& self, const Tensor& target, const Tensor& weight = {}, const Tensor& pos_weight = {}, int64_t reduction = 1) { static const Op op("aten::binary_cross_entropy_with_logits"); return op.tensor({self, target, weight, pos_weight, reduction}); }
inline Tensor cross_entropy_loss(const Tensor& self, const Tensor& target, const Tensor& weight = {}, int64_t reduction = 1, int64_t ignore_index = -100, double label_smoothing = 0) { static const Op op("aten::cross_entropy_loss"); return op.tensor({self, target, weight, reduction, ignore_index, label_smoothing}); }
inline Tensor nll_loss_nd(const Tensor& self, const Tensor& target, const Tensor& weight = {}, int64_t reduction = 1, int64_t ignore_index = -100) { static const Op op("aten::nll_loss_nd"); return op.tensor({self, target, weight, reduction, ignore_index}); }
inline Tensor kl_div(const Tensor& self, const Tensor& target, int64_t reduction = 1, bool log_target = false) { static const Op op("aten::kl_div"); return op.tensor({self, target, reduction, log_target}); }
inline Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths, const Tensor& target_lengths, int64_t blank = 0, int64_t reduction = 1, bool zero_infinity = false) { static const Op op("aten::ctc_loss.Tensor"); return op.tensor({log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity}); }
