graft_find_library(mpg123 mpg123.h)
graft_find_library(sndfile sndfile.h)
graft_find_library(soxr soxr.h)

graft_add_library(audio HOT PUBLIC graft::base PRIVATE external::mpg123 external::sndfile external::soxr)
