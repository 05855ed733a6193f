nnd_library(nnd_testing PUBLIC nnd_reference GTest::gtest)
