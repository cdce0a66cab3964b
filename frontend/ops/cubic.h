#pragma once

namespace tessel::frontend {

/// Keys' cubic convolution kernel, for numbers and for tensors: its piece within distance 1, and the one beyond.
template <class T>
T cubic_near(T d, double a) {
  return (d * (a + 2) - (a + 3)) * d * d + 1;
}
template <class T>
T cubic_far(T d, double a) {
  return (((d - 5) * d + 8) * d - 4) * a;
}

}  // namespace tessel::frontend
