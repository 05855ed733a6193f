pkg_check_modules(NND_MEDIA REQUIRED IMPORTED_TARGET libexif sndfile stb)
nnd_library(nnd_nnctl_files PUBLIC nnd_array nnd_files PRIVATE PkgConfig::NND_MEDIA
            TEST PkgConfig::NND_MEDIA)
