// Generated from sdk/operators.txt by sdk/tools/generate_operators.cpp. Do not edit.
Tensor empty_like(std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt, std::optional<Format> memory_format = std::nullopt) const { static const Op op("aten::empty_like"); return op.tensor({*this, dtype, {}, device, {}, memory_format}); }
Tensor zeros_like(std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt, std::optional<Format> memory_format = std::nullopt) const { static const Op op("aten::zeros_like"); return op.tensor({*this, dtype, {}, device, {}, memory_format}); }
Tensor ones_like(std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt, std::optional<Format> memory_format = std::nullopt) const { static const Op op("aten::ones_like"); return op.tensor({*this, dtype, {}, device, {}, memory_format}); }
Tensor full_like(Scalar fill_value, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt, std::optional<Format> memory_format = std::nullopt) const { static const Op op("aten::full_like"); return op.tensor({*this, fill_value, dtype, {}, device, {}, memory_format}); }
Tensor new_empty(Ints size, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) const { static const Op op("aten::new_empty"); return op.tensor({*this, size, dtype, {}, device}); }
Tensor new_zeros(Ints size, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) const { static const Op op("aten::new_zeros"); return op.tensor({*this, size, dtype, {}, device}); }
Tensor new_ones(Ints size, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) const { static const Op op("aten::new_ones"); return op.tensor({*this, size, dtype, {}, device}); }
Tensor new_full(Ints size, Scalar fill_value, std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt) const { static const Op op("aten::new_full"); return op.tensor({*this, size, fill_value, dtype, {}, device}); }
Tensor clone(std::optional<Format> memory_format = std::nullopt) const { static const Op op("aten::clone"); return op.tensor({*this, memory_format}); }
Tensor detach() const { static const Op op("aten::detach"); return op.tensor({*this}); }
Tensor copy_(const Tensor& src, bool non_blocking = false) const { static const Op op("aten::copy_"); return op.tensor({*this, src, non_blocking}); }
Tensor fill_(Scalar value) const { static const Op op("aten::fill_.Scalar"); return op.tensor({*this, value}); }
Tensor zero_() const { static const Op op("aten::zero_"); return op.tensor({*this}); }
Tensor contiguous(Format memory_format = Format::contiguous) const { static const Op op("aten::contiguous"); return op.tensor({*this, memory_format}); }
Tensor type_as(const Tensor& other) const { static const Op op("aten::type_as"); return op.tensor({*this, other}); }
Tensor requires_grad_(bool requires_grad = true) const { static const Op op("aten::requires_grad_"); return op.tensor({*this, requires_grad}); }
Tensor rand_like(std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt, std::optional<Format> memory_format = std::nullopt) const { static const Op op("aten::rand_like"); return op.tensor({*this, dtype, {}, device, {}, memory_format}); }
Tensor randn_like(std::optional<DType> dtype = std::nullopt, std::optional<Device> device = std::nullopt, std::optional<Format> memory_format = std::nullopt) const { static const Op op("aten::randn_like"); return op.tensor({*this, dtype, {}, device, {}, memory_format}); }
Tensor normal_(double mean = 0, double std = 1) const { static const Op op("aten::normal_"); return op.tensor({*this, mean, std}); }
Tensor uniform_(double from = 0, double to = 1) const { static const Op op("aten::uniform_"); return op.tensor({*this, from, to}); }
Tensor bernoulli() const { static const Op op("aten::bernoulli"); return op.tensor({*this}); }
Tensor bernoulli_(double p = 0.5) const { static const Op op("aten::bernoulli_.float"); return op.tensor({*this, p}); }
Tensor multinomial(int64_t num_samples, bool replacement = false) const { static const Op op("aten::multinomial"); return op.tensor({*this, num_samples, replacement}); }
Tensor view(Ints size) const { static const Op op("aten::view"); return op.tensor({*this, size}); }
Tensor reshape(Ints shape) const { static const Op op("aten::reshape"); return op.tensor({*this, shape}); }
Tensor view_as(const Tensor& other) const { static const Op op("aten::view_as"); return op.tensor({*this, other}); }
Tensor reshape_as(const Tensor& other) const { static const Op op("aten::reshape_as"); return op.tensor({*this, other}); }
Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const { static const Op op("aten::flatten.using_ints"); return op.tensor({*this, start_dim, end_dim}); }
Tensor unflatten(int64_t dim, Ints sizes) const { static const Op op("aten::unflatten.int"); return op.tensor({*this, dim, sizes}); }
Tensor squeeze(int64_t dim) const { static const Op op("aten::squeeze.dim"); return op.tensor({*this, dim}); }
Tensor unsqueeze(int64_t dim) const { static const Op op("aten::unsqueeze"); return op.tensor({*this, dim}); }
Tensor permute(Ints dims) const { static const Op op("aten::permute"); return op.tensor({*this, dims}); }
Tensor transpose(int64_t dim0, int64_t dim1) const { static const Op op("aten::transpose.int"); return op.tensor({*this, dim0, dim1}); }
Tensor t() const { static const Op op("aten::t"); return op.tensor({*this}); }
Tensor movedim(int64_t source, int64_t destination) const { static const Op op("aten::movedim.int"); return op.tensor({*this, source, destination}); }
Tensor expand(Ints size, bool implicit = false) const { static const Op op("aten::expand"); return op.tensor({*this, size, implicit}); }
Tensor expand_as(const Tensor& other) const { static const Op op("aten::expand_as"); return op.tensor({*this, other}); }
Tensor broadcast_to(Ints size) const { static const Op op("aten::broadcast_to"); return op.tensor({*this, size}); }
Tensor repeat(Ints repeats) const { static const Op op("aten::repeat"); return op.tensor({*this, repeats}); }
Tensor tile(Ints dims) const { static const Op op("aten::tile"); return op.tensor({*this, dims}); }
Tensor repeat_interleave(int64_t repeats, std::optional<int64_t> dim = std::nullopt, std::optional<int64_t> output_size = std::nullopt) const { static const Op op("aten::repeat_interleave.self_int"); return op.tensor({*this, repeats, dim, output_size}); }
std::vector<Tensor> chunk(int64_t chunks, int64_t dim = 0) const { static const Op op("aten::chunk"); return op.list({*this, chunks, dim}); }
std::vector<Tensor> split(int64_t split_size, int64_t dim = 0) const { static const Op op("aten::split.Tensor"); return op.list({*this, split_size, dim}); }
std::vector<Tensor> split_with_sizes(Ints split_sizes, int64_t dim = 0) const { static const Op op("aten::split_with_sizes"); return op.list({*this, split_sizes, dim}); }
std::vector<Tensor> unbind(int64_t dim = 0) const { static const Op op("aten::unbind.int"); return op.list({*this, dim}); }
Tensor narrow(int64_t dim, int64_t start, int64_t length) const { static const Op op("aten::narrow"); return op.tensor({*this, dim, start, length}); }
Tensor select(int64_t dim, int64_t index) const { static const Op op("aten::select.int"); return op.tensor({*this, dim, index}); }
Tensor slice(int64_t dim = 0, std::optional<int64_t> start = std::nullopt, std::optional<int64_t> end = std::nullopt, int64_t step = 1) const { static const Op op("aten::slice.Tensor"); return op.tensor({*this, dim, start, end, step}); }
Tensor flip(Ints dims) const { static const Op op("aten::flip"); return op.tensor({*this, dims}); }
Tensor roll(Ints shifts, Ints dims = {}) const { static const Op op("aten::roll"); return op.tensor({*this, shifts, dims}); }
Tensor rot90(int64_t k = 1, Ints dims = {0, 1}) const { static const Op op("aten::rot90"); return op.tensor({*this, k, dims}); }
Tensor unfold(int64_t dimension, int64_t size, int64_t step) const { static const Op op("aten::unfold"); return op.tensor({*this, dimension, size, step}); }
Tensor diagonal(int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1) const { static const Op op("aten::diagonal"); return op.tensor({*this, offset, dim1, dim2}); }
Tensor diag(int64_t diagonal = 0) const { static const Op op("aten::diag"); return op.tensor({*this, diagonal}); }
Tensor diag_embed(int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1) const { static const Op op("aten::diag_embed"); return op.tensor({*this, offset, dim1, dim2}); }
Tensor tril(int64_t diagonal = 0) const { static const Op op("aten::tril"); return op.tensor({*this, diagonal}); }
Tensor triu(int64_t diagonal = 0) const { static const Op op("aten::triu"); return op.tensor({*this, diagonal}); }
Tensor pad(Ints pad, const char* mode = "constant", std::optional<double> value = std::nullopt) const { static const Op op("aten::pad"); return op.tensor({*this, pad, mode, value}); }
Tensor pixel_shuffle(int64_t upscale_factor) const { static const Op op("aten::pixel_shuffle"); return op.tensor({*this, upscale_factor}); }
Tensor pixel_unshuffle(int64_t downscale_factor) const { static const Op op("aten::pixel_unshuffle"); return op.tensor({*this, downscale_factor}); }
Tensor im2col(Ints kernel_size, Ints dilation, Ints padding, Ints stride) const { static const Op op("aten::im2col"); return op.tensor({*this, kernel_size, dilation, padding, stride}); }
Tensor col2im(Ints output_size, Ints kernel_size, Ints dilation, Ints padding, Ints stride) const { static const Op op("aten::col2im"); return op.tensor({*this, output_size, kernel_size, dilation, padding, stride}); }
Tensor index(const Tensors& indices) const { static const Op op("aten::index.Tensor"); return op.tensor({*this, indices}); }
Tensor index_put(const Tensors& indices, const Tensor& values, bool accumulate = false) const { static const Op op("aten::index_put"); return op.tensor({*this, indices, values, accumulate}); }
Tensor index_put_(const Tensors& indices, const Tensor& values, bool accumulate = false) const { static const Op op("aten::index_put_"); return op.tensor({*this, indices, values, accumulate}); }
Tensor index_select(int64_t dim, const Tensor& index) const { static const Op op("aten::index_select"); return op.tensor({*this, dim, index}); }
Tensor index_add(int64_t dim, const Tensor& index, const Tensor& source, Scalar alpha = 1) const { static const Op op("aten::index_add"); return op.tensor({*this, dim, index, source, alpha}); }
Tensor index_add_(int64_t dim, const Tensor& index, const Tensor& source, Scalar alpha = 1) const { static const Op op("aten::index_add_"); return op.tensor({*this, dim, index, source, alpha}); }
Tensor index_copy(int64_t dim, const Tensor& index, const Tensor& source) const { static const Op op("aten::index_copy"); return op.tensor({*this, dim, index, source}); }
Tensor index_copy_(int64_t dim, const Tensor& index, const Tensor& source) const { static const Op op("aten::index_copy_"); return op.tensor({*this, dim, index, source}); }
Tensor index_fill(int64_t dim, const Tensor& index, Scalar value) const { static const Op op("aten::index_fill.int_Scalar"); return op.tensor({*this, dim, index, value}); }
Tensor gather(int64_t dim, const Tensor& index, bool sparse_grad = false) const { static const Op op("aten::gather"); return op.tensor({*this, dim, index, sparse_grad}); }
Tensor take_along_dim(const Tensor& indices, std::optional<int64_t> dim = std::nullopt) const { static const Op op("aten::take_along_dim"); return op.tensor({*this, indices, dim}); }
Tensor scatter(int64_t dim, const Tensor& index, const Tensor& src) const { static const Op op("aten::scatter.src"); return op.tensor({*this, dim, index, src}); }
Tensor scatter(int64_t dim, const Tensor& index, Scalar value) const { static const Op op("aten::scatter.value"); return op.tensor({*this, dim, index, value}); }
Tensor scatter_(int64_t dim, const Tensor& index, const Tensor& src) const { static const Op op("aten::scatter_.src"); return op.tensor({*this, dim, index, src}); }
Tensor scatter_(int64_t dim, const Tensor& index, Scalar value) const { static const Op op("aten::scatter_.value"); return op.tensor({*this, dim, index, value}); }
Tensor scatter_add(int64_t dim, const Tensor& index, const Tensor& src) const { static const Op op("aten::scatter_add"); return op.tensor({*this, dim, index, src}); }
Tensor scatter_add_(int64_t dim, const Tensor& index, const Tensor& src) const { static const Op op("aten::scatter_add_"); return op.tensor({*this, dim, index, src}); }
Tensor scatter_reduce(int64_t dim, const Tensor& index, const Tensor& src, const char* reduce, bool include_self = true) const { static const Op op("aten::scatter_reduce.two"); return op.tensor({*this, dim, index, src, reduce, include_self}); }
Tensor masked_fill(const Tensor& mask, Scalar value) const { static const Op op("aten::masked_fill.Scalar"); return op.tensor({*this, mask, value}); }
Tensor masked_fill_(const Tensor& mask, Scalar value) const { static const Op op("aten::masked_fill_.Scalar"); return op.tensor({*this, mask, value}); }
Tensor masked_select(const Tensor& mask) const { static const Op op("aten::masked_select"); return op.tensor({*this, mask}); }
Tensor masked_scatter(const Tensor& mask, const Tensor& source) const { static const Op op("aten::masked_scatter"); return op.tensor({*this, mask, source}); }
Tensor nonzero() const { static const Op op("aten::nonzero"); return op.tensor({*this}); }
Tensor one_hot(int64_t num_classes = -1) const { static const Op op("aten::one_hot"); return op.tensor({*this, num_classes}); }
Tensor bincount(const Tensor& weights = {}, int64_t minlength = 0) const { static const Op op("aten::bincount"); return op.tensor({*this, weights, minlength}); }
Tensor bucketize(const Tensor& boundaries, bool out_int32 = false, bool right = false) const { static const Op op("aten::bucketize.Tensor"); return op.tensor({*this, boundaries, out_int32, right}); }
Tensor add(const Tensor& other, Scalar alpha = 1) const { static const Op op("aten::add.Tensor"); return op.tensor({*this, other, alpha}); }
Tensor add(Scalar other, Scalar alpha = 1) const { static const Op op("aten::add.Scalar"); return op.tensor({*this, other, alpha}); }
Tensor add_(const Tensor& other, Scalar alpha = 1) const { static const Op op("aten::add_.Tensor"); return op.tensor({*this, other, alpha}); }
Tensor add_(Scalar other, Scalar alpha = 1) const { static const Op op("aten::add_.Scalar"); return op.tensor({*this, other, alpha}); }
Tensor sub(const Tensor& other, Scalar alpha = 1) const { static const Op op("aten::sub.Tensor"); return op.tensor({*this, other, alpha}); }
Tensor sub(Scalar other, Scalar alpha = 1) const { static const Op op("aten::sub.Scalar"); return op.tensor({*this, other, alpha}); }
Tensor sub_(const Tensor& other, Scalar alpha = 1) const { static const Op op("aten::sub_.Tensor"); return op.tensor({*this, other, alpha}); }
Tensor sub_(Scalar other, Scalar alpha = 1) const { static const Op op("aten::sub_.Scalar"); return op.tensor({*this, other, alpha}); }
Tensor rsub(Scalar other, Scalar alpha = 1) const { static const Op op("aten::rsub.Scalar"); return op.tensor({*this, other, alpha}); }
Tensor mul(const Tensor& other) const { static const Op op("aten::mul.Tensor"); return op.tensor({*this, other}); }
Tensor mul(Scalar other) const { static const Op op("aten::mul.Scalar"); return op.tensor({*this, other}); }
Tensor mul_(const Tensor& other) const { static const Op op("aten::mul_.Tensor"); return op.tensor({*this, other}); }
Tensor mul_(Scalar other) const { static const Op op("aten::mul_.Scalar"); return op.tensor({*this, other}); }
Tensor div(const Tensor& other) const { static const Op op("aten::div.Tensor"); return op.tensor({*this, other}); }
Tensor div(Scalar other) const { static const Op op("aten::div.Scalar"); return op.tensor({*this, other}); }
Tensor div_(const Tensor& other) const { static const Op op("aten::div_.Tensor"); return op.tensor({*this, other}); }
Tensor div_(Scalar other) const { static const Op op("aten::div_.Scalar"); return op.tensor({*this, other}); }
Tensor floor_divide(const Tensor& other) const { static const Op op("aten::floor_divide"); return op.tensor({*this, other}); }
Tensor floor_divide(Scalar other) const { static const Op op("aten::floor_divide.Scalar"); return op.tensor({*this, other}); }
Tensor remainder(const Tensor& other) const { static const Op op("aten::remainder.Tensor"); return op.tensor({*this, other}); }
Tensor remainder(Scalar other) const { static const Op op("aten::remainder.Scalar"); return op.tensor({*this, other}); }
Tensor fmod(Scalar other) const { static const Op op("aten::fmod.Scalar"); return op.tensor({*this, other}); }
Tensor pow(const Tensor& exponent) const { static const Op op("aten::pow.Tensor_Tensor"); return op.tensor({*this, exponent}); }
Tensor pow(Scalar exponent) const { static const Op op("aten::pow.Tensor_Scalar"); return op.tensor({*this, exponent}); }
Tensor addcmul(const Tensor& tensor1, const Tensor& tensor2, Scalar value = 1) const { static const Op op("aten::addcmul"); return op.tensor({*this, tensor1, tensor2, value}); }
Tensor addcmul_(const Tensor& tensor1, const Tensor& tensor2, Scalar value = 1) const { static const Op op("aten::addcmul_"); return op.tensor({*this, tensor1, tensor2, value}); }
Tensor addcdiv(const Tensor& tensor1, const Tensor& tensor2, Scalar value = 1) const { static const Op op("aten::addcdiv"); return op.tensor({*this, tensor1, tensor2, value}); }
Tensor lerp(const Tensor& end, Scalar weight) const { static const Op op("aten::lerp.Scalar"); return op.tensor({*this, end, weight}); }
Tensor lerp(const Tensor& end, const Tensor& weight) const { static const Op op("aten::lerp.Tensor"); return op.tensor({*this, end, weight}); }
Tensor lerp_(const Tensor& end, Scalar weight) const { static const Op op("aten::lerp_.Scalar"); return op.tensor({*this, end, weight}); }
Tensor neg() const { static const Op op("aten::neg"); return op.tensor({*this}); }
Tensor abs() const { static const Op op("aten::abs"); return op.tensor({*this}); }
Tensor sign() const { static const Op op("aten::sign"); return op.tensor({*this}); }
Tensor reciprocal() const { static const Op op("aten::reciprocal"); return op.tensor({*this}); }
Tensor square() const { static const Op op("aten::square"); return op.tensor({*this}); }
Tensor sqrt() const { static const Op op("aten::sqrt"); return op.tensor({*this}); }
Tensor rsqrt() const { static const Op op("aten::rsqrt"); return op.tensor({*this}); }
Tensor exp() const { static const Op op("aten::exp"); return op.tensor({*this}); }
Tensor exp2() const { static const Op op("aten::exp2"); return op.tensor({*this}); }
Tensor expm1() const { static const Op op("aten::expm1"); return op.tensor({*this}); }
Tensor log() const { static const Op op("aten::log"); return op.tensor({*this}); }
Tensor log2() const { static const Op op("aten::log2"); return op.tensor({*this}); }
Tensor log10() const { static const Op op("aten::log10"); return op.tensor({*this}); }
Tensor log1p() const { static const Op op("aten::log1p"); return op.tensor({*this}); }
Tensor logaddexp(const Tensor& other) const { static const Op op("aten::logaddexp"); return op.tensor({*this, other}); }
Tensor logit(std::optional<double> eps = std::nullopt) const { static const Op op("aten::logit"); return op.tensor({*this, eps}); }
Tensor xlogy(const Tensor& other) const { static const Op op("aten::xlogy.Tensor"); return op.tensor({*this, other}); }
Tensor sin() const { static const Op op("aten::sin"); return op.tensor({*this}); }
Tensor cos() const { static const Op op("aten::cos"); return op.tensor({*this}); }
Tensor tan() const { static const Op op("aten::tan"); return op.tensor({*this}); }
Tensor asin() const { static const Op op("aten::asin"); return op.tensor({*this}); }
Tensor acos() const { static const Op op("aten::acos"); return op.tensor({*this}); }
Tensor atan() const { static const Op op("aten::atan"); return op.tensor({*this}); }
Tensor atan2(const Tensor& other) const { static const Op op("aten::atan2"); return op.tensor({*this, other}); }
Tensor sinh() const { static const Op op("aten::sinh"); return op.tensor({*this}); }
Tensor cosh() const { static const Op op("aten::cosh"); return op.tensor({*this}); }
Tensor asinh() const { static const Op op("aten::asinh"); return op.tensor({*this}); }
Tensor acosh() const { static const Op op("aten::acosh"); return op.tensor({*this}); }
Tensor atanh() const { static const Op op("aten::atanh"); return op.tensor({*this}); }
Tensor sinc() const { static const Op op("aten::sinc"); return op.tensor({*this}); }
Tensor erf() const { static const Op op("aten::erf"); return op.tensor({*this}); }
Tensor erfc() const { static const Op op("aten::erfc"); return op.tensor({*this}); }
Tensor erfinv() const { static const Op op("aten::erfinv"); return op.tensor({*this}); }
Tensor lgamma() const { static const Op op("aten::lgamma"); return op.tensor({*this}); }
Tensor digamma() const { static const Op op("aten::digamma"); return op.tensor({*this}); }
Tensor floor() const { static const Op op("aten::floor"); return op.tensor({*this}); }
Tensor ceil() const { static const Op op("aten::ceil"); return op.tensor({*this}); }
Tensor round() const { static const Op op("aten::round"); return op.tensor({*this}); }
Tensor trunc() const { static const Op op("aten::trunc"); return op.tensor({*this}); }
Tensor frac() const { static const Op op("aten::frac"); return op.tensor({*this}); }
Tensor clamp(std::optional<Scalar> min = std::nullopt, std::optional<Scalar> max = std::nullopt) const { static const Op op("aten::clamp"); return op.tensor({*this, min, max}); }
Tensor clamp_(std::optional<Scalar> min = std::nullopt, std::optional<Scalar> max = std::nullopt) const { static const Op op("aten::clamp_"); return op.tensor({*this, min, max}); }
Tensor clamp_min(Scalar min) const { static const Op op("aten::clamp_min"); return op.tensor({*this, min}); }
Tensor clamp_max(Scalar max) const { static const Op op("aten::clamp_max"); return op.tensor({*this, max}); }
Tensor minimum(const Tensor& other) const { static const Op op("aten::minimum"); return op.tensor({*this, other}); }
Tensor maximum(const Tensor& other) const { static const Op op("aten::maximum"); return op.tensor({*this, other}); }
Tensor hypot(const Tensor& other) const { static const Op op("aten::hypot"); return op.tensor({*this, other}); }
Tensor nan_to_num(std::optional<double> nan = std::nullopt, std::optional<double> posinf = std::nullopt, std::optional<double> neginf = std::nullopt) const { static const Op op("aten::nan_to_num"); return op.tensor({*this, nan, posinf, neginf}); }
Tensor eq(const Tensor& other) const { static const Op op("aten::eq.Tensor"); return op.tensor({*this, other}); }
Tensor eq(Scalar other) const { static const Op op("aten::eq.Scalar"); return op.tensor({*this, other}); }
Tensor ne(const Tensor& other) const { static const Op op("aten::ne.Tensor"); return op.tensor({*this, other}); }
Tensor ne(Scalar other) const { static const Op op("aten::ne.Scalar"); return op.tensor({*this, other}); }
Tensor lt(const Tensor& other) const { static const Op op("aten::lt.Tensor"); return op.tensor({*this, other}); }
Tensor lt(Scalar other) const { static const Op op("aten::lt.Scalar"); return op.tensor({*this, other}); }
Tensor le(const Tensor& other) const { static const Op op("aten::le.Tensor"); return op.tensor({*this, other}); }
Tensor le(Scalar other) const { static const Op op("aten::le.Scalar"); return op.tensor({*this, other}); }
Tensor gt(const Tensor& other) const { static const Op op("aten::gt.Tensor"); return op.tensor({*this, other}); }
Tensor gt(Scalar other) const { static const Op op("aten::gt.Scalar"); return op.tensor({*this, other}); }
Tensor ge(const Tensor& other) const { static const Op op("aten::ge.Tensor"); return op.tensor({*this, other}); }
Tensor ge(Scalar other) const { static const Op op("aten::ge.Scalar"); return op.tensor({*this, other}); }
Tensor isnan() const { static const Op op("aten::isnan"); return op.tensor({*this}); }
Tensor isinf() const { static const Op op("aten::isinf"); return op.tensor({*this}); }
Tensor isfinite() const { static const Op op("aten::isfinite"); return op.tensor({*this}); }
Tensor isclose(const Tensor& other, double rtol = 1e-05, double atol = 1e-08, bool equal_nan = false) const { static const Op op("aten::isclose"); return op.tensor({*this, other, rtol, atol, equal_nan}); }
bool allclose(const Tensor& other, double rtol = 1e-05, double atol = 1e-08, bool equal_nan = false) const { static const Op op("aten::allclose"); return op.number({*this, other, rtol, atol, equal_nan}).as.integer != 0; }
bool equal(const Tensor& other) const { static const Op op("aten::equal"); return op.number({*this, other}).as.integer != 0; }
Tensor logical_and(const Tensor& other) const { static const Op op("aten::logical_and"); return op.tensor({*this, other}); }
Tensor logical_or(const Tensor& other) const { static const Op op("aten::logical_or"); return op.tensor({*this, other}); }
Tensor logical_xor(const Tensor& other) const { static const Op op("aten::logical_xor"); return op.tensor({*this, other}); }
Tensor logical_not() const { static const Op op("aten::logical_not"); return op.tensor({*this}); }
Tensor bitwise_and(const Tensor& other) const { static const Op op("aten::bitwise_and.Tensor"); return op.tensor({*this, other}); }
Tensor bitwise_and(Scalar other) const { static const Op op("aten::bitwise_and.Scalar"); return op.tensor({*this, other}); }
Tensor bitwise_or(const Tensor& other) const { static const Op op("aten::bitwise_or.Tensor"); return op.tensor({*this, other}); }
Tensor bitwise_xor(const Tensor& other) const { static const Op op("aten::bitwise_xor.Tensor"); return op.tensor({*this, other}); }
Tensor bitwise_not() const { static const Op op("aten::bitwise_not"); return op.tensor({*this}); }
Tensor bitwise_left_shift(const Tensor& other) const { static const Op op("aten::bitwise_left_shift.Tensor"); return op.tensor({*this, other}); }
Tensor bitwise_right_shift(const Tensor& other) const { static const Op op("aten::bitwise_right_shift.Tensor"); return op.tensor({*this, other}); }
Tensor sum(std::optional<DType> dtype = std::nullopt) const { static const Op op("aten::sum"); return op.tensor({*this, dtype}); }
Tensor sum(Ints dim, bool keepdim = false, std::optional<DType> dtype = std::nullopt) const { static const Op op("aten::sum.dim_IntList"); return op.tensor({*this, dim, keepdim, dtype}); }
Tensor mean(std::optional<DType> dtype = std::nullopt) const { static const Op op("aten::mean"); return op.tensor({*this, dtype}); }
Tensor mean(Ints dim, bool keepdim = false, std::optional<DType> dtype = std::nullopt) const { static const Op op("aten::mean.dim"); return op.tensor({*this, dim, keepdim, dtype}); }
Tensor prod(std::optional<DType> dtype = std::nullopt) const { static const Op op("aten::prod"); return op.tensor({*this, dtype}); }
Tensor prod(int64_t dim, bool keepdim = false, std::optional<DType> dtype = std::nullopt) const { static const Op op("aten::prod.dim_int"); return op.tensor({*this, dim, keepdim, dtype}); }
Tensor var(Ints dim = std::nullopt, std::optional<Scalar> correction = std::nullopt, bool keepdim = false) const { static const Op op("aten::var.correction"); return op.tensor({*this, dim, correction, keepdim}); }
Tensor std(Ints dim = std::nullopt, std::optional<Scalar> correction = std::nullopt, bool keepdim = false) const { static const Op op("aten::std.correction"); return op.tensor({*this, dim, correction, keepdim}); }
std::array<Tensor, 2> var_mean(Ints dim = std::nullopt, std::optional<Scalar> correction = std::nullopt, bool keepdim = false) const { static const Op op("aten::var_mean.correction"); return op.tensors<2>({*this, dim, correction, keepdim}); }
Tensor amax(Ints dim = {}, bool keepdim = false) const { static const Op op("aten::amax"); return op.tensor({*this, dim, keepdim}); }
Tensor amin(Ints dim = {}, bool keepdim = false) const { static const Op op("aten::amin"); return op.tensor({*this, dim, keepdim}); }
Tensor max() const { static const Op op("aten::max"); return op.tensor({*this}); }
std::array<Tensor, 2> max(int64_t dim, bool keepdim = false) const { static const Op op("aten::max.dim"); return op.tensors<2>({*this, dim, keepdim}); }
Tensor min() const { static const Op op("aten::min"); return op.tensor({*this}); }
std::array<Tensor, 2> min(int64_t dim, bool keepdim = false) const { static const Op op("aten::min.dim"); return op.tensors<2>({*this, dim, keepdim}); }
Tensor argmax(std::optional<int64_t> dim = std::nullopt, bool keepdim = false) const { static const Op op("aten::argmax"); return op.tensor({*this, dim, keepdim}); }
Tensor argmin(std::optional<int64_t> dim = std::nullopt, bool keepdim = false) const { static const Op op("aten::argmin"); return op.tensor({*this, dim, keepdim}); }
Tensor all() const { static const Op op("aten::all"); return op.tensor({*this}); }
Tensor all(int64_t dim, bool keepdim = false) const { static const Op op("aten::all.dim"); return op.tensor({*this, dim, keepdim}); }
Tensor any() const { static const Op op("aten::any"); return op.tensor({*this}); }
Tensor any(int64_t dim, bool keepdim = false) const { static const Op op("aten::any.dim"); return op.tensor({*this, dim, keepdim}); }
Tensor logsumexp(Ints dim, bool keepdim = false) const { static const Op op("aten::logsumexp"); return op.tensor({*this, dim, keepdim}); }
Tensor cumsum(int64_t dim, std::optional<DType> dtype = std::nullopt) const { static const Op op("aten::cumsum"); return op.tensor({*this, dim, dtype}); }
Tensor cumprod(int64_t dim, std::optional<DType> dtype = std::nullopt) const { static const Op op("aten::cumprod"); return op.tensor({*this, dim, dtype}); }
Tensor diff(int64_t n = 1, int64_t dim = -1, const Tensor& prepend = {}, const Tensor& append = {}) const { static const Op op("aten::diff"); return op.tensor({*this, n, dim, prepend, append}); }
Tensor median() const { static const Op op("aten::median"); return op.tensor({*this}); }
std::array<Tensor, 2> median(int64_t dim, bool keepdim = false) const { static const Op op("aten::median.dim"); return op.tensors<2>({*this, dim, keepdim}); }
Tensor count_nonzero(std::optional<int64_t> dim = std::nullopt) const { static const Op op("aten::count_nonzero"); return op.tensor({*this, dim}); }
std::array<Tensor, 2> sort(int64_t dim = -1, bool descending = false) const { static const Op op("aten::sort"); return op.tensors<2>({*this, dim, descending}); }
Tensor argsort(int64_t dim = -1, bool descending = false) const { static const Op op("aten::argsort"); return op.tensor({*this, dim, descending}); }
std::array<Tensor, 2> topk(int64_t k, int64_t dim = -1, bool largest = true, bool sorted = true) const { static const Op op("aten::topk"); return op.tensors<2>({*this, k, dim, largest, sorted}); }
Tensor matmul(const Tensor& other) const { static const Op op("aten::matmul"); return op.tensor({*this, other}); }
Tensor mm(const Tensor& mat2) const { static const Op op("aten::mm"); return op.tensor({*this, mat2}); }
Tensor bmm(const Tensor& mat2) const { static const Op op("aten::bmm"); return op.tensor({*this, mat2}); }
Tensor mv(const Tensor& vec) const { static const Op op("aten::mv"); return op.tensor({*this, vec}); }
Tensor dot(const Tensor& tensor) const { static const Op op("aten::dot"); return op.tensor({*this, tensor}); }
Tensor outer(const Tensor& vec2) const { static const Op op("aten::outer"); return op.tensor({*this, vec2}); }
Tensor addmm(const Tensor& mat1, const Tensor& mat2, Scalar beta = 1, Scalar alpha = 1) const { static const Op op("aten::addmm"); return op.tensor({*this, mat1, mat2, beta, alpha}); }
Tensor baddbmm(const Tensor& batch1, const Tensor& batch2, Scalar beta = 1, Scalar alpha = 1) const { static const Op op("aten::baddbmm"); return op.tensor({*this, batch1, batch2, beta, alpha}); }
Tensor tensordot(const Tensor& other, Ints dims_self, Ints dims_other) const { static const Op op("aten::tensordot"); return op.tensor({*this, other, dims_self, dims_other}); }
Tensor kron(const Tensor& other) const { static const Op op("aten::kron"); return op.tensor({*this, other}); }
Tensor trace() const { static const Op op("aten::trace"); return op.tensor({*this}); }
Tensor linalg_vector_norm(Scalar ord = 2, Ints dim = std::nullopt, bool keepdim = false, std::optional<DType> dtype = std::nullopt) const { static const Op op("aten::linalg_vector_norm"); return op.tensor({*this, ord, dim, keepdim, dtype}); }
Tensor linalg_matrix_norm(Scalar ord, Ints dim = {-2, -1}, bool keepdim = false, std::optional<DType> dtype = std::nullopt) const { static const Op op("aten::linalg_matrix_norm"); return op.tensor({*this, ord, dim, keepdim, dtype}); }
Tensor linalg_solve_triangular(const Tensor& B, bool upper, bool left = true, bool unitriangular = false) const { static const Op op("aten::linalg_solve_triangular"); return op.tensor({*this, B, upper, left, unitriangular}); }
Tensor linalg_cholesky(bool upper = false) const { static const Op op("aten::linalg_cholesky"); return op.tensor({*this, upper}); }
std::array<Tensor, 2> linalg_eigh(const char* UPLO = "L") const { static const Op op("aten::linalg_eigh"); return op.tensors<2>({*this, UPLO}); }
std::array<Tensor, 2> linalg_eig() const { static const Op op("aten::linalg_eig"); return op.tensors<2>({*this}); }
Tensor linalg_matrix_power(int64_t n) const { static const Op op("aten::linalg_matrix_power"); return op.tensor({*this, n}); }
Tensor linalg_matrix_exp() const { static const Op op("aten::linalg_matrix_exp"); return op.tensor({*this}); }
Tensor linalg_cross(const Tensor& other, int64_t dim = -1) const { static const Op op("aten::linalg_cross"); return op.tensor({*this, other, dim}); }
Tensor real() const { static const Op op("aten::real"); return op.tensor({*this}); }
Tensor imag() const { static const Op op("aten::imag"); return op.tensor({*this}); }
Tensor angle() const { static const Op op("aten::angle"); return op.tensor({*this}); }
Tensor conj() const { static const Op op("aten::conj"); return op.tensor({*this}); }
Tensor conj_physical() const { static const Op op("aten::conj_physical"); return op.tensor({*this}); }
Tensor resolve_conj() const { static const Op op("aten::resolve_conj"); return op.tensor({*this}); }
Tensor view_as_real() const { static const Op op("aten::view_as_real"); return op.tensor({*this}); }
Tensor view_as_complex() const { static const Op op("aten::view_as_complex"); return op.tensor({*this}); }
Tensor fft_fft(std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<const char*> norm = std::nullopt) const { static const Op op("aten::fft_fft"); return op.tensor({*this, n, dim, norm}); }
Tensor fft_ifft(std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<const char*> norm = std::nullopt) const { static const Op op("aten::fft_ifft"); return op.tensor({*this, n, dim, norm}); }
Tensor fft_rfft(std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<const char*> norm = std::nullopt) const { static const Op op("aten::fft_rfft"); return op.tensor({*this, n, dim, norm}); }
Tensor fft_irfft(std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<const char*> norm = std::nullopt) const { static const Op op("aten::fft_irfft"); return op.tensor({*this, n, dim, norm}); }
Tensor fft_fft2(Ints s = std::nullopt, Ints dim = {-2, -1}, std::optional<const char*> norm = std::nullopt) const { static const Op op("aten::fft_fft2"); return op.tensor({*this, s, dim, norm}); }
Tensor fft_ifft2(Ints s = std::nullopt, Ints dim = {-2, -1}, std::optional<const char*> norm = std::nullopt) const { static const Op op("aten::fft_ifft2"); return op.tensor({*this, s, dim, norm}); }
Tensor fft_rfft2(Ints s = std::nullopt, Ints dim = {-2, -1}, std::optional<const char*> norm = std::nullopt) const { static const Op op("aten::fft_rfft2"); return op.tensor({*this, s, dim, norm}); }
Tensor fft_irfft2(Ints s = std::nullopt, Ints dim = {-2, -1}, std::optional<const char*> norm = std::nullopt) const { static const Op op("aten::fft_irfft2"); return op.tensor({*this, s, dim, norm}); }
Tensor fft_fftshift(Ints dim = std::nullopt) const { static const Op op("aten::fft_fftshift"); return op.tensor({*this, dim}); }
Tensor stft(int64_t n_fft, std::optional<int64_t> hop_length = std::nullopt, std::optional<int64_t> win_length = std::nullopt, const Tensor& window = {}, bool center = true, const char* pad_mode = "reflect", bool normalized = false, std::optional<bool> onesided = std::nullopt, std::optional<bool> return_complex = std::nullopt, std::optional<bool> align_to_window = std::nullopt) const { static const Op op("aten::stft.center"); return op.tensor({*this, n_fft, hop_length, win_length, window, center, pad_mode, normalized, onesided, return_complex, align_to_window}); }
Tensor istft(int64_t n_fft, std::optional<int64_t> hop_length = std::nullopt, std::optional<int64_t> win_length = std::nullopt, const Tensor& window = {}, bool center = true, bool normalized = false, std::optional<bool> onesided = std::nullopt, std::optional<int64_t> length = std::nullopt, bool return_complex = false) const { static const Op op("aten::istft"); return op.tensor({*this, n_fft, hop_length, win_length, window, center, normalized, onesided, length, return_complex}); }
Tensor relu() const { static const Op op("aten::relu"); return op.tensor({*this}); }
Tensor relu_() const { static const Op op("aten::relu_"); return op.tensor({*this}); }
Tensor relu6() const { static const Op op("aten::relu6"); return op.tensor({*this}); }
Tensor leaky_relu(Scalar negative_slope = 0.01) const { static const Op op("aten::leaky_relu"); return op.tensor({*this, negative_slope}); }
Tensor leaky_relu_(Scalar negative_slope = 0.01) const { static const Op op("aten::leaky_relu_"); return op.tensor({*this, negative_slope}); }
Tensor prelu(const Tensor& weight) const { static const Op op("aten::prelu"); return op.tensor({*this, weight}); }
Tensor elu(Scalar alpha = 1, Scalar scale = 1, Scalar input_scale = 1) const { static const Op op("aten::elu"); return op.tensor({*this, alpha, scale, input_scale}); }
Tensor selu() const { static const Op op("aten::selu"); return op.tensor({*this}); }
Tensor gelu(const char* approximate = "none") const { static const Op op("aten::gelu"); return op.tensor({*this, approximate}); }
Tensor silu() const { static const Op op("aten::silu"); return op.tensor({*this}); }
Tensor mish() const { static const Op op("aten::mish"); return op.tensor({*this}); }
Tensor glu(int64_t dim = -1) const { static const Op op("aten::glu"); return op.tensor({*this, dim}); }
Tensor sigmoid() const { static const Op op("aten::sigmoid"); return op.tensor({*this}); }
Tensor log_sigmoid() const { static const Op op("aten::log_sigmoid"); return op.tensor({*this}); }
Tensor tanh() const { static const Op op("aten::tanh"); return op.tensor({*this}); }
Tensor hardtanh(Scalar min_val = -1, Scalar max_val = 1) const { static const Op op("aten::hardtanh"); return op.tensor({*this, min_val, max_val}); }
Tensor hardsigmoid() const { static const Op op("aten::hardsigmoid"); return op.tensor({*this}); }
Tensor hardswish() const { static const Op op("aten::hardswish"); return op.tensor({*this}); }
Tensor softplus(Scalar beta = 1, Scalar threshold = 20) const { static const Op op("aten::softplus"); return op.tensor({*this, beta, threshold}); }
Tensor softmax(int64_t dim, std::optional<DType> dtype = std::nullopt) const { static const Op op("aten::softmax.int"); return op.tensor({*this, dim, dtype}); }
Tensor log_softmax(int64_t dim, std::optional<DType> dtype = std::nullopt) const { static const Op op("aten::log_softmax.int"); return op.tensor({*this, dim, dtype}); }
Tensor max_pool1d(Ints kernel_size, Ints stride = {}, Ints padding = {0}, Ints dilation = {1}, bool ceil_mode = false) const { static const Op op("aten::max_pool1d"); return op.tensor({*this, kernel_size, stride, padding, dilation, ceil_mode}); }
Tensor max_pool2d(Ints kernel_size, Ints stride = {}, Ints padding = {0, 0}, Ints dilation = {1, 1}, bool ceil_mode = false) const { static const Op op("aten::max_pool2d"); return op.tensor({*this, kernel_size, stride, padding, dilation, ceil_mode}); }
Tensor max_pool3d(Ints kernel_size, Ints stride = {}, Ints padding = {0, 0, 0}, Ints dilation = {1, 1, 1}, bool ceil_mode = false) const { static const Op op("aten::max_pool3d"); return op.tensor({*this, kernel_size, stride, padding, dilation, ceil_mode}); }
Tensor avg_pool1d(Ints kernel_size, Ints stride = {}, Ints padding = {0}, bool ceil_mode = false, bool count_include_pad = true) const { static const Op op("aten::avg_pool1d"); return op.tensor({*this, kernel_size, stride, padding, ceil_mode, count_include_pad}); }
Tensor avg_pool2d(Ints kernel_size, Ints stride = {}, Ints padding = {0, 0}, bool ceil_mode = false, bool count_include_pad = true, std::optional<int64_t> divisor_override = std::nullopt) const { static const Op op("aten::avg_pool2d"); return op.tensor({*this, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override}); }
Tensor avg_pool3d(Ints kernel_size, Ints stride = {}, Ints padding = {0, 0, 0}, bool ceil_mode = false, bool count_include_pad = true, std::optional<int64_t> divisor_override = std::nullopt) const { static const Op op("aten::avg_pool3d"); return op.tensor({*this, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override}); }
Tensor adaptive_avg_pool1d(Ints output_size) const { static const Op op("aten::adaptive_avg_pool1d"); return op.tensor({*this, output_size}); }
Tensor adaptive_avg_pool2d(Ints output_size) const { static const Op op("aten::adaptive_avg_pool2d"); return op.tensor({*this, output_size}); }
std::array<Tensor, 2> adaptive_max_pool2d(Ints output_size) const { static const Op op("aten::adaptive_max_pool2d"); return op.tensors<2>({*this, output_size}); }
Tensor mse_loss(const Tensor& target, int64_t reduction = 1) const { static const Op op("aten::mse_loss"); return op.tensor({*this, target, reduction}); }
Tensor l1_loss(const Tensor& target, int64_t reduction = 1) const { static const Op op("aten::l1_loss"); return op.tensor({*this, target, reduction}); }
Tensor smooth_l1_loss(const Tensor& target, int64_t reduction = 1, double beta = 1) const { static const Op op("aten::smooth_l1_loss"); return op.tensor({*this, target, reduction, beta}); }
Tensor huber_loss(const Tensor& target, int64_t reduction = 1, double delta = 1) const { static const Op op("aten::huber_loss"); return op.tensor({*this, target, reduction, delta}); }
Tensor binary_cross_entropy(const Tensor& target, const Tensor& weight = {}, int64_t reduction = 1) const { static const Op op("aten::binary_cross_entropy"); return op.tensor({*this, target, weight, reduction}); }
Tensor binary_cross_entropy_with_logits(const Tensor& target, const Tensor& weight = {}, const Tensor& pos_weight = {}, int64_t reduction = 1) const { static const Op op("aten::binary_cross_entropy_with_logits"); return op.tensor({*this, target, weight, pos_weight, reduction}); }
Tensor cross_entropy_loss(const Tensor& target, const Tensor& weight = {}, int64_t reduction = 1, int64_t ignore_index = -100, double label_smoothing = 0) const { static const Op op("aten::cross_entropy_loss"); return op.tensor({*this, target, weight, reduction, ignore_index, label_smoothing}); }
Tensor nll_loss_nd(const Tensor& target, const Tensor& weight = {}, int64_t reduction = 1, int64_t ignore_index = -100) const { static const Op op("aten::nll_loss_nd"); return op.tensor({*this, target, weight, reduction, ignore_index}); }
Tensor kl_div(const Tensor& target, int64_t reduction = 1, bool log_target = false) const { static const Op op("aten::kl_div"); return op.tensor({*this, target, reduction, log_target}); }
