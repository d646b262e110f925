// The limits that Linux's control groups, of version 1 or 2, put on this process.
// Containers, Slurm and systemd all set theirs so.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>
#include <vector>

namespace meanmap {

class Cgroups {
public:
  /// `root` is the folder that holds /proc and the mount points, if that is not "/".
  explicit Cgroups(std::string root = "") : root_(std::move(root)) {}

  /// The cores that the tightest quota pays for, or infinity.
  [[nodiscard]] double cores() const {
    double least = kUnlimited;
    for (const std::string& group : folders("cpu")) {
      double quota = 0;
      double period = 0;
      if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
        std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
        std::ifstream(group + "/cpu.cfs_period_us") >> period;
      }
      if (quota > 0 && period > 0) {
        least = std::min(least, quota / period);
      }
    }
    return least;
  }

  /// The bytes left under the tightest limit, or infinity. Cached files give way, so count as free.
  [[nodiscard]] double free_memory() const {
    double least = kUnlimited;
    for (const std::string& group : folders("memory")) {
      double limit = 0;
      if (std::ifstream(group + "/memory.max") >> limit) {
        least = std::min(least, limit - memory_statistic(group, "anon"));
      } else if (std::ifstream(group + "/memory.limit_in_bytes") >> limit) {
        least = std::min(least, limit - memory_statistic(group, "total_rss"));
      }
    }
    return std::max(least, 0.0);
  }

private:
  static constexpr double kUnlimited = std::numeric_limits<double>::infinity();
  static constexpr auto kNowhere = std::string::npos;

  /// This process's group and its ancestors, wherever the controller's hierarchy is mounted.
  [[nodiscard]] std::vector<std::string> folders(const std::string& controller) const {
    std::vector<std::string> found;
    std::ifstream mounts(root_ + "/proc/self/mountinfo");
    for (std::string line; std::getline(mounts, line);) {
      // id parent device top point options [tags] - type source options
      const bool unified = line.find(" - cgroup2 ") != kNowhere;
      if (!unified && (line.find(" - cgroup ") == kNowhere ||
                       !lists(line.substr(line.rfind(' ') + 1), controller))) {
        continue;
      }
      std::string skipped;
      std::string top;
      std::string point;
      std::istringstream(line) >> skipped >> skipped >> skipped >> top >> point;

      // A container mounts only the part of the hierarchy below its top group.
      top = with_slash(unescaped(top));
      const std::string path = with_slash(membership(unified ? "" : controller));
      if (path.starts_with(top) && !path.starts_with(top + "../")) {
        const std::string below = path.substr(top.size() - 1);
        for (auto end = below.find('/'); end != kNowhere; end = below.find('/', end + 1)) {
          found.push_back(root_ + unescaped(point) + below.substr(0, end));
        }
      }
    }
    return found;
  }

  /// The path of this process's group under a controller of version 1, or under "" for version 2.
  [[nodiscard]] std::string membership(const std::string& controller) const {
    std::ifstream groups(root_ + "/proc/self/cgroup");
    std::string controllers;
    std::string path;
    while (std::getline(groups.ignore(32, ':'), controllers, ':') && std::getline(groups, path)) {
      if (lists(controllers, controller)) {
        return path;
      }
    }
    return "/";
  }

  static double memory_statistic(const std::string& group, const std::string& wanted) {
    std::ifstream statistics(group + "/memory.stat");
    std::string name;
    for (double bytes = 0; statistics >> name >> bytes;) {
      if (name == wanted) {
        return bytes;
      }
    }
    return 0;
  }

  static bool lists(const std::string& names, const std::string& name) {
    return (',' + names + ',').find(',' + name + ',') != kNowhere;
  }

  static std::string with_slash(const std::string& path) {
    return path.ends_with('/') ? path : path + '/';
  }

  /// The list of mounts writes spaces and backslashes as a backslash and three octal digits.
  static std::string unescaped(std::string path) {
    for (auto at = path.find('\\'); at != kNowhere; at = path.find('\\', at + 1)) {
      path.replace(at, 4, 1,
                   static_cast<char>(std::strtol(path.substr(at + 1, 3).c_str(), nullptr, 8)));
    }
    return path;
  }

  std::string root_;
};

} // namespace meanmap
