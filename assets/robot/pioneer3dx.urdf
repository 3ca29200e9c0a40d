<?xml version="1.0"?>
<!--
A Pioneer 3DX (51 x 38 x 22 cm, 9 kg with its wheels) that carries a SICK LMS-200 and a stand up to 1.5 m.
Drawn for this project from published dimensions. The origin is on the floor, under the middle of the axle;
x points forward and z up. The masses of the laser, stand and head are estimates.
-->
<robot name="pioneer3dx">
  <material name="red"><color rgba="0.7 0.05 0.05 1"/></material>
  <material name="blue"><color rgba="0.1 0.3 0.6 1"/></material>
  <material name="black"><color rgba="0.05 0.05 0.05 1"/></material>
  <material name="aluminium"><color rgba="0.7 0.7 0.72 1"/></material>

  <link name="chassis">
    <!-- The batteries sit behind the axle, which keeps weight on the caster when it brakes. -->
    <inertial>
      <origin xyz="-0.12 0 0.11"/><mass value="7.8"/>
      <inertia ixx="0.07" iyy="0.12" izz="0.16" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.135"/><geometry><box size="0.51 0.27 0.17"/></geometry><material name="red"/></visual>
    <collision><origin xyz="0 0 0.135"/><geometry><box size="0.51 0.27 0.17"/></geometry></collision>
  </link>

  <!-- A tyre touches the floor at one point, so it collides as a ball and the track is exactly 0.33 m. -->
  <link name="left_wheel">
    <inertial><mass value="0.5"/><inertia ixx="0.0013" iyy="0.0024" izz="0.0013" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual>
      <origin rpy="1.570796 0 0"/><geometry><cylinder radius="0.0975" length="0.05"/></geometry><material name="black"/>
    </visual>
    <collision><geometry><sphere radius="0.0975"/></geometry></collision>
    <contact><lateral_friction value="1"/></contact>
  </link>
  <joint name="left_wheel" type="continuous">
    <parent link="chassis"/><child link="left_wheel"/><origin xyz="0 0.165 0.0975"/><axis xyz="0 1 0"/>
  </joint>

  <link name="right_wheel">
    <inertial><mass value="0.5"/><inertia ixx="0.0013" iyy="0.0024" izz="0.0013" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual>
      <origin rpy="1.570796 0 0"/><geometry><cylinder radius="0.0975" length="0.05"/></geometry><material name="black"/>
    </visual>
    <collision><geometry><sphere radius="0.0975"/></geometry></collision>
    <contact><lateral_friction value="1"/></contact>
  </link>
  <joint name="right_wheel" type="continuous">
    <parent link="chassis"/><child link="right_wheel"/><origin xyz="0 -0.165 0.0975"/><axis xyz="0 1 0"/>
  </joint>

  <!-- An ideal caster carries weight and does not steer: a ball without friction. -->
  <link name="caster">
    <inertial><mass value="0.2"/><inertia ixx="0.0001" iyy="0.0001" izz="0.0001" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><cylinder radius="0.03" length="0.06"/></geometry><material name="black"/></visual>
    <collision><geometry><sphere radius="0.03"/></geometry></collision>
    <contact><lateral_friction value="0"/></contact>
  </link>
  <joint name="caster" type="fixed">
    <parent link="chassis"/><child link="caster"/><origin xyz="-0.22 0 0.03"/>
  </joint>

  <!-- The laser (4.5 kg), the pole behind it (1 kg) and the screen and sensors on top (1.5 kg), as one body. -->
  <link name="stand">
    <inertial>
      <origin xyz="-0.02 0 0.39"/><mass value="7"/>
      <inertia ixx="1.5" iyy="1.55" izz="0.09" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.02 0 0.1"/><geometry><box size="0.156 0.155 0.2"/></geometry><material name="blue"/></visual>
    <visual><origin xyz="-0.1 0 0.53"/><geometry><box size="0.05 0.05 1.06"/></geometry><material name="aluminium"/></visual>
    <visual><origin xyz="-0.07 0 1.17"/><geometry><box size="0.12 0.3 0.22"/></geometry><material name="black"/></visual>
    <collision><origin xyz="-0.05 0 0.64"/><geometry><box size="0.2 0.3 1.28"/></geometry></collision>
  </link>
  <joint name="stand" type="fixed">
    <parent link="chassis"/><child link="stand"/><origin xyz="0 0 0.22"/>
  </joint>
</robot>
